//! A fake `libnvidia-ml.so.1`: H100s whose load and failures follow the script in the variable `FAKE_NVML`.
//!
//! ```text
//! FAKE_NVML='gpus=2; gpu=0 util=90 power=350; gpu=0 process=@pids mem=2GiB; gpu=1 if=trouble fault=hang'
//! ```
//!
//! A script is rules, with `;` or a new line between them. A rule is `key=value` words: conditions, and the settings
//! that hold while all of those are met. Of two rules that set one key, the later wins. The empty script is one idle
//! GPU. Numbers may be hexadecimal, or end in `ms`, `s`, `h`, `MiB` or `GiB`; `none` makes a reading unsupported.
//!
//! # Conditions
//!
//! | Word | The rule holds |
//! | --- | --- |
//! | `gpu=1` | for that GPU, not all |
//! | `from=2s`, `until=5s` | in that part of the script's time |
//! | `every=1s` | makes `from` and `until` repeat: `every=1s until=300ms power=600` is a square wave |
//! | `if=FILE`, `unless=FILE` | while the file exists, or does not |
//! | `call=Power` | in calls whose name contains that; only for `error`, `fault` and `delay` |
//!
//! Time counts from the start of the outermost process that has this script in its environment, so it runs on when a
//! worker is restarted. Files make for steadier tests than times do.
//!
//! # Settings, with their defaults
//!
//! | Of | Words |
//! | --- | --- |
//! | The machine | `gpus=1` (to 16), `driver=580.178.04`, `reversed=1` (lists them backwards), `log=FILE` (each call's name) |
//! | Load | `util=0`, `mem_util=0`, `enc_util=0`, `dec_util=0`, `power=70` (W), `noise=0` (W), `mem=0` (beside the processes') |
//! | State | `temperature=35`, `mem_temperature=40`, `sm_clock=1980`, `mem_clock=2619`, `pstate=0`, `throttle=0`, `fan=none` |
//! | Limits | `power_limit=700`, `mem_total=81559MiB` |
//! | Counters | `ecc_corrected=0`, `ecc_uncorrected=0`, `energy=1000` (J at the start; it then follows `power`), `module_power=none` |
//! | GPM | `gpm=1`, `sm_activity`, `sm_occupancy`, `tensor_activity`, `dram_activity` (%), `pcie_tx`, `pcie_rx`, `nvlink_tx`, `nvlink_rx` (MiB/s), all 0 |
//! | Buffers | `buffers=1` (`none`: unsupported; `0`: no samples are taken), `serial=1` (adds each power sample's number, in mW) |
//! | An idle RTX 30 | `slow_buffer=1`: the power buffer takes one sample a second |
//! | Timestamps | `stamps=boot` (they count from boot), `stamps=fixed` (a step of the wall clock leaves old ones alone) |
//! | MIG | `mig=0`: the number of instances |
//! | Events | `xid=79` raises that Xid once, when its rule first holds |
//! | Identity | `name=NVIDIA_H100_80GB_HBM3` (`_` is a space), `model=` one of `gh200`, `gb10`, `orin`, `vgpu`, `wsl2`, `pascal` |
//!
//! GPU 3's UUID is `GPU-00000003-0000-4000-8000-000000000000`; its instance 1 is `MIG-00000003-0001-…`.
//!
//! # Processes
//!
//! A rule with `process=` puts processes on the GPU: `process=4242`, `process=5000..6000`, or `process=@FILE` for the
//! pids in a file that are alive, so that a job can register itself with `echo $$ >> FILE`. In such a rule `mem=1GiB`,
//! `util` and `mem_util` (the GPU's by default) are each process's own, and a line of the file may give them too:
//! `PID [MEM [UTIL]]`. `graphics=1` lists it as a graphics process too, and `instance=0` is its MIG instance.
//!
//! # Failures
//!
//! Without `call=`, the first three hit every call about a GPU, but not `Init`.
//!
//! | Word | What happens |
//! | --- | --- |
//! | `fault=hang`, `fault=crash`, `fault=lost` | Calls block while the rule holds, segfault, or return 15 |
//! | `error=999` | Calls return that code: `call=Init error=18` |
//! | `delay=3s` | Calls take that long: `call=Init delay=3s`. A scripted clock moves on by that much |
//! | `reset=1` | When the number changes, the GPU's handles go stale and its counters restart |
//! | `reload=1` | The same, and it answers only once the library has been initialised anew |
//! | `stub=1` | `Init` prints the banner of CUDA's stub on stdout, and returns 9 |
//! | `host_pids=1` | Process utilisation comes under other pids than the lists have, as in some containers |
//! | `garbage=1` | Process utilisation is padded to 100 entries with nonsense |
//! | `zero_util=1` | The older process utilisation call says 0 for everyone; with `2`, the newer one too |
//! | `counter_gain=0.6` | The energy counter sees only that much of the power |
//! | `unprivileged=1` | With MIG on, the parent's memory is refused |
//! | `wide_v3=1` | The `_v3` process lists have the 32-byte entries of early R535 |
//!
//! To play a missing symbol, change its name in a copy of the library.
//!
//! # In one process
//!
//! [`fake_nvml_script`] and [`fake_nvml_set_clock`] drive it from a test that has loaded it. Its allocations go to its
//! own allocator, which a test's counting allocator does not see.

#![allow(non_snake_case, reason = "the exported names are NVML's")]

#[path = "../../../host/src/source/nvml/abi.rs"]
#[allow(dead_code, reason = "the binding and the fake each use their own part of it")]
mod abi;
mod buffers;
mod call;
mod clock;
mod conventions;
mod events;
mod gpm;
mod identity;
mod machine;
mod processes;
mod readings;
mod script;

use std::ffi::{CStr, c_char};

/// Plays `script` in place of `FAKE_NVML`. Time, handles and counters carry on.
///
/// # Safety
///
/// `script` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fake_nvml_script(script: *const c_char) {
    // SAFETY: the caller promises it.
    let script = unsafe { CStr::from_ptr(script) };
    machine::lock().play(&script.to_string_lossy());
}

/// Replaces the host's clocks with this instant, until the next call. The script's time starts at the first call.
#[unsafe(no_mangle)]
pub extern "C" fn fake_nvml_set_clock(monotonic_us: i64, unix_us: i64) {
    machine::lock().clock.set(monotonic_us, unix_us);
}

/// The monotonic time of a scripted clock, which calls with a `delay` move on.
#[unsafe(no_mangle)]
pub extern "C" fn fake_nvml_monotonic_us() -> i64 {
    let clock = &machine::lock().clock;
    clock.monotonic_us(clock.now_us())
}
