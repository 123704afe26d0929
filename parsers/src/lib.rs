//! `nvidia-smi` text to records.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
