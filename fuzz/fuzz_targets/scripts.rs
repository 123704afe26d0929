//! CSVs with names of their own: those of scripts, GPU-Z, HWiNFO and W&B. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &[
    "elapsed_ms,hostname,gpu,power_w\n",
    "t,gpu0_util,gpu1_util,x\n",
    "Date,GPU Load [%],",
    "Date,Time,GPU Power [W],",
    ",_timestamp,system.gpu.0.gpu,",
    "gpu_",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
