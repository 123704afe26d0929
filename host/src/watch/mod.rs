//! Watches over live GPUs.
