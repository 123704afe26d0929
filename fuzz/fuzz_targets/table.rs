//! The default table and `-L`. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &["| NVIDIA-SMI 580 |\n| 0 A100 On | 0000:03:00.0 Off | 0 |\n", "GPU 0: A100 (UUID: GPU-a)\n"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
