//! The CSV formats: `--query-gpu`, `--query-compute-apps` and gpulse's own. See [`gpulse_fuzz::check_log`].

#![no_main]

const HEADERS: &[&str] = &[
    "timestamp, name, power.draw [W], memory.used [MiB], x\n",
    "date;time;index;uuid;pstate;clocks_event_reasons.gpu_idle\n",
    "gpu_uuid, pid, process_name, used_gpu_memory [MiB]\n",
    "time_us,gpu,name,power,pid,command,mem_used\n",
    "time_us,gpu,power,x [W],no_value\n",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpulse_fuzz::check_log(HEADERS, bytes));
