//! The whole engine, for a caller with no operating system.
