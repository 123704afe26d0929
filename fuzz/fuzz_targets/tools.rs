//! `nvidia-smi stats`, dcgmi, rocm-smi, amd-smi, tegrastats, gpustat and our JSON lines. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &[
    "#Entity SMACT POWER X\n",
    "GPU Temp SCLK Perf GPU%\n",
    "device,GPU use (%),sclk clock speed:\n",
    "GPU XCP GFX% VRAM_USAGE\n",
    "| AMD-SMI 26 |\n",
    "GPU: 0\nTEMPERATURE:\n",
    "RAM 1/2MB ",
    "[0] A | 50'C,",
    "0, temp, 1741000000000000,",
    "{\"time_us\":1,\"gpu\":0,\"metric\":",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
