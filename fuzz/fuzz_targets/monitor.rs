//! `pmon` and `dmon`. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &["# gpu pid type sm mem fb command\n", "#Time gpu pwr sm bar1\n#HH:MM:SS Idx W % MB\n"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
