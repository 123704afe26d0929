//! The CPU and the memory in the summary's `HW`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::log::{Level, Log};
use super::usage::figures;

const CPU_FIELDS: [(&str, &str); 5] = [
    ("CPU(s)", "CPUs"),
    ("Core(s) per socket", "CoresPerSocket"),
    ("Socket(s)", "Sockets"),
    ("Thread(s) per core", "ThreadsPerCore"),
    ("Model name", "ModelName"),
];

pub(super) fn describe(log: &Log) -> Value {
    let mut hardware = json!({});
    // Only `lscpu` knows the names of the processors that do not give their own, such as Arm's.
    match Command::new("lscpu").env("LC_ALL", "C").stdin(Stdio::null()).output() {
        Ok(output) => hardware["cpu"] = cpu(&String::from_utf8_lossy(&output.stdout)),
        Err(error) => log.say(Level::Warning, None, format_args!("HW has no cpu: cannot run lscpu: {error}")),
    }
    if let Some([total_kb]) = figures("/proc/meminfo", ["MemTotal:"]) {
        hardware["mem"] = json!({"MemTotal": total_kb});
    }
    hardware
}

fn cpu(lscpu: &str) -> Value {
    let field = |(label, key): (&str, &'static str)| {
        let text = lscpu.lines().find_map(|line| line.trim().strip_prefix(label)?.strip_prefix(':'))?.trim();
        Some((key, if key == "ModelName" { Value::from(text) } else { text.parse::<u64>().ok()?.into() }))
    };
    CPU_FIELDS.into_iter().filter_map(field).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_labels_with_true_values_count() {
        let text =
            "CPU(s) scaling MHz: 40%\nCPU(s):  72\n  BIOS Model name: x\n  Model name: Neoverse-V2\nSocket(s): -\n";
        assert_eq!(cpu(text), json!({"CPUs": 72, "ModelName": "Neoverse-V2"}));
    }
}
