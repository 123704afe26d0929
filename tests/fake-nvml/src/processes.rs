//! The process lists, and each process's utilisation.

use std::collections::BTreeMap;
use std::path::Path;

use crate::abi::{self, Code, Handle, ProcessSample, ProcessSampleV2, ProcessV1, ProcessV2, ProcessesUtilization};
use crate::call::{Call, Out, exports};
use crate::conventions::{UTIL_STEP_US, check_version, last_step_us};
use crate::identity::instance_id;
use crate::script::{self, Key, Pids, Scene};

const DEFAULT_BYTES: f64 = (1_u64 << 30) as f64;
/// What `host_pids` adds to a pid: more than any real one.
const HOST_PID_OFFSET: u32 = 5_000_000;
/// How many steps of utilisation the driver remembers.
const HISTORY_STEPS: i64 = 71;

#[derive(Clone, Copy)]
pub(crate) struct Process {
    pid: u32,
    pub(crate) bytes: Option<u64>,
    util: u32,
    mem_util: u32,
    is_graphics: bool,
    instance: Option<usize>,
}

#[derive(Clone, Copy)]
enum List {
    Compute,
    Graphics,
    Mps,
}

macro_rules! lists {
    ($($list:ident: $v1:ident $v2:ident $v3:ident;)+) => {exports! {$(
        fn $v1(device: Handle, count: Out<u32>, entries: Out<ProcessV1>) about device |call| {
            let narrow = |entry: ProcessV2| ProcessV1 { pid: entry.pid, used_gpu_memory: entry.used_gpu_memory };
            entries.fill(&count, list(&call, List::$list).map(narrow))
        };
        fn $v2(device: Handle, count: Out<u32>, entries: Out<ProcessV2>) about device |call| {
            entries.fill(&count, list(&call, List::$list))
        };
        fn $v3(device: Handle, count: Out<u32>, entries: Out<ProcessV2>) about device |call| {
            let list = list(&call, List::$list);
            if !call.is(Key::WideV3) {
                return entries.fill(&count, list);
            }
            Out(entries.0.cast()).fill(&count, list.map(|entry| WideProcess(entry, 0)))
        };
    )+}};
}

/// An entry of early R535, which ends with the size of the protected memory.
#[repr(C)]
struct WideProcess(ProcessV2, u64);

lists! {
    Compute: nvmlDeviceGetComputeRunningProcesses nvmlDeviceGetComputeRunningProcesses_v2
        nvmlDeviceGetComputeRunningProcesses_v3;
    Graphics: nvmlDeviceGetGraphicsRunningProcesses nvmlDeviceGetGraphicsRunningProcesses_v2
        nvmlDeviceGetGraphicsRunningProcesses_v3;
    Mps: nvmlDeviceGetMPSComputeRunningProcesses nvmlDeviceGetMPSComputeRunningProcesses_v2
        nvmlDeviceGetMPSComputeRunningProcesses_v3;
}

exports! {
    fn nvmlDeviceGetProcessUtilization(
        device: Handle, entries: Out<ProcessSample>, count: Out<u32>, last_seen: u64
    ) about device |call| entries.fill(&count, utilization(&call, last_seen, call.is(Key::ZeroUtil))?.into_iter());

    fn nvmlDeviceGetProcessesUtilizationInfo(device: Handle, info: Out<ProcessesUtilization>) about device |call| {
        let mut asked = info.get()?;
        check_version(asked.version, abi::PROCESSES_UTILIZATION_VERSION)?;
        let found = utilization(&call, asked.last_seen_time_stamp, call.count(Key::ZeroUtil) > 1)?;
        let entries = found.into_iter().map(|ProcessSample { pid, time_stamp, sm_util, mem_util, .. }| {
            ProcessSampleV2 { pid, time_stamp, sm_util, mem_util, ..ProcessSampleV2::ZERO }
        });
        let filled = Out(asked.proc_util_array).fill(&Out(&raw mut asked.process_samples_count), entries);
        info.set(asked).and(filled)
    };
}

/// The processes on the GPU or instance at a time. Of two rules for one pid, the later wins.
pub(crate) fn at(call: &Call, time_us: i64) -> Vec<Process> {
    let mut found = BTreeMap::new();
    for rule in &call.machine.script.rules {
        let Some(pids) = rule.pids.as_ref().filter(|_| rule.holds(Scene { time_us, ..call.scene })) else { continue };
        let percent = |key| rule.number(key).or(call.setting_at(key, time_us).ok()).unwrap_or(0.0) as u32;
        let template = Process {
            pid: 0,
            bytes: bytes(rule.number(Key::Mem).unwrap_or(DEFAULT_BYTES)),
            util: percent(Key::Util),
            mem_util: percent(Key::MemUtil),
            is_graphics: rule.number(Key::Graphics) == Some(1.0),
            instance: call.is(Key::Mig).then(|| rule.number(Key::Instance).unwrap_or(0.0) as usize),
        };
        match pids {
            _ if call.instance.is_some_and(|asked| template.instance != Some(asked)) => {}
            Pids::Range(range) => found.extend(range.clone().map(|pid| (pid, Process { pid, ..template }))),
            Pids::File(path) => {
                let text = std::fs::read_to_string(path).unwrap_or_default();
                found.extend(text.lines().filter_map(|line| registered(line, template)).map(|one| (one.pid, one)));
            }
        }
    }
    // The driver's lists are in no order.
    found.into_values().rev().collect()
}

fn bytes(setting: f64) -> Option<u64> {
    (!setting.is_nan()).then_some(setting as u64)
}

/// The process on a line of a file, if it is alive.
fn registered(line: &str, template: Process) -> Option<Process> {
    let mut numbers = line.split_whitespace().map_while(script::number);
    let pid = numbers.next()? as u32;
    let bytes = numbers.next().map_or(template.bytes, bytes);
    let util = numbers.next().map_or(template.util, |percent| percent as u32);
    Path::new(&format!("/proc/{pid}")).exists().then_some(Process { pid, bytes, util, ..template })
}

fn list(call: &Call, which: List) -> impl ExactSizeIterator<Item = ProcessV2> {
    let listed = match which {
        List::Compute => at(call, call.scene.time_us),
        List::Graphics => at(call, call.scene.time_us).into_iter().filter(|process| process.is_graphics).collect(),
        List::Mps => Vec::new(),
    };
    listed.into_iter().map(|process| ProcessV2 {
        pid: process.pid,
        used_gpu_memory: process.bytes.unwrap_or(u64::MAX),
        gpu_instance_id: process.instance.map_or(u32::MAX, instance_id),
        compute_instance_id: process.instance.map_or(u32::MAX, |_| 0),
    })
}

/// An entry for each process that was active since `last_seen`, with its mean over that time.
fn utilization(call: &Call, last_seen: u64, says_zero: bool) -> Result<Vec<ProcessSample>, Code> {
    let newest_us = last_step_us(call.undivided()?, UTIL_STEP_US);
    let steps = (0..HISTORY_STEPS).map(|age| newest_us - age * UTIL_STEP_US);
    let steps: Vec<i64> = steps.take_while(|&time_us| time_us >= 0 && call.stamp(time_us) > last_seen).collect();
    let mut sums = BTreeMap::<u32, (usize, usize)>::new();
    // Steps between two changes of the script are alike, which spares reading a file of pids for each.
    for alike in steps.chunk_by(|later, earlier| call.machine.script.next_change_us(*earlier) > *later) {
        for process in at(call, alike[0]).iter().filter(|process| process.util + process.mem_util > 0) {
            let (util, mem_util) = sums.entry(process.pid).or_default();
            *util += process.util as usize * alike.len();
            *mem_util += process.mem_util as usize * alike.len();
        }
    }
    let mean = |sum: usize| if says_zero { 0 } else { (sum / steps.len()) as u32 };
    let entry = |(pid, (util, mem_util))| ProcessSample {
        pid: pid + if call.is(Key::HostPids) { HOST_PID_OFFSET } else { 0 },
        time_stamp: call.stamp(newest_us),
        sm_util: mean(util),
        mem_util: mean(mem_util),
        ..ProcessSample::ZERO
    };
    let mut entries: Vec<ProcessSample> = sums.into_iter().rev().map(entry).collect();
    let first = *entries.first().ok_or(abi::NOT_FOUND)?;
    if call.is(Key::Garbage) {
        let nonsense = [
            ProcessSample { pid: 0, ..first },
            ProcessSample { sm_util: 1_735_289_204, ..first },
            ProcessSample { time_stamp: last_seen, sm_util: 1, ..first },
            ProcessSample { time_stamp: u64::MAX / 3, sm_util: 2, ..first },
        ];
        entries.extend(nonsense.into_iter().cycle().take(100_usize.saturating_sub(entries.len())));
    }
    Ok(entries)
}
