//! Lines behind a prefix. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] =
    &["0: index, power.draw\n", "[a] | NVIDIA-SMI 1 |\n", "10:00:00 INFO # gpu pwr\n", "a | GPU 0000:07:00.0\n"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
