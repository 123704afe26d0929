//! Accumulators over one series.
