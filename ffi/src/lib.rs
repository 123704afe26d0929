//! The C ABI of gpulse.
