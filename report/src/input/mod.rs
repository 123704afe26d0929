//! Any input's bytes to records.
