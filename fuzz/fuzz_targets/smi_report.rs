//! `nvidia-smi -q`, as text and as XML. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &[
    "GPU 0000:07:00.0\n",
    "GPU 0000:07:00.0\nMIG Device\n",
    "GPU 0000:07:00.0\nProcesses\n",
    "<nvidia_smi_log><gpu id=\"a\">\n",
    "<nvidia_smi_log><gpu><processes><process_info><pid>7</pid>\n",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
