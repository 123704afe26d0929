//! Many recordings give one result, however they are joined, and on any number of cores.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use gpulse_scenarios::Scenario;
use gpulse_tests::{Finished, Sandbox};
use serde_json::Value;

/// Three rotated files of each of three hosts, and their names.
fn cluster() -> (Sandbox, Vec<String>) {
    let (sandbox, mut names) = (Sandbox::without_gpu(), Vec::new());
    for node in 0..3 {
        let mut scenario = Scenario::new(node.into());
        scenario.node = node;
        let in_work = |number: usize| scenario.work[number].start + 200;
        for (number, bytes) in scenario.rotated(&[in_work(3), in_work(11)]).iter().enumerate() {
            let name = format!("{node}-{number}.gpulse");
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(bytes).unwrap();
            sandbox.write(&format!("{name}.gz"), gzip.finish().unwrap());
            sandbox.write(&name, bytes);
            names.push(name);
        }
    }
    (sandbox, names)
}

fn shell(sandbox: &Sandbox, line: &str) -> Finished {
    Finished::of(sandbox.command("sh").args(["-c", line])).ok()
}

/// A report without the names of its files.
fn figures(sandbox: &Sandbox, line: &str) -> Value {
    let mut report = shell(sandbox, line).json();
    report["inputs"].as_array_mut().unwrap().iter_mut().for_each(|input| input["name"] = Value::Null);
    report
}

#[test]
fn recordings_that_are_joined_in_any_order_equal_the_same_files_apart() {
    let (sandbox, names) = cluster();
    let shuffled = [5, 1, 8, 3, 0, 7, 2, 4, 6].map(|position| names[position].as_str());
    shell(&sandbox, &format!("cat {} >joined; cat {}.gz >joined.gz", shuffled.join(" "), shuffled.join(".gz ")));
    for flags in ["--json", "--json --from 5s --to 50s"] {
        let apart = figures(&sandbox, &format!("gpulse report {} {flags}", names.join(" ")));
        for command in [
            "gpulse report joined",
            "gpulse report joined.gz",
            "cat joined | gpulse report -",
            "cat joined.gz | gpulse report -",
        ] {
            assert_eq!(figures(&sandbox, &format!("{command} {flags}")), apart, "{command} {flags}");
        }
    }
    let export = |files: &str, format: &str| sandbox.run(&format!("export {files} --format {format}")).ok().stdout;
    assert!(export("joined", "csv") == export(&names.join(" "), "csv"));
    shell(&sandbox, "cat 0-2.gpulse 0-0.gpulse 0-1.gpulse >one-host");
    assert_eq!(export("one-host", "phases"), export(&names[..3].join(" "), "phases"));
}

#[test]
fn a_piped_recording_is_read_with_no_folder_for_temporary_files() {
    let (sandbox, _) = cluster();
    let piped = figures(&sandbox, "cat 0-0.gpulse | TMPDIR=/nowhere gpulse report - --json");
    assert_eq!(piped, figures(&sandbox, "gpulse report 0-0.gpulse --json"));
}

#[test]
fn recordings_that_cannot_be_put_in_order_get_a_warning() {
    let (sandbox, _) = cluster();
    for (order, is_warned_of) in [("0-0 0-1 0-2", false), ("0-0 0-2 0-1", true), ("0-0 1-0 0-1", true)] {
        shell(&sandbox, &format!("for name in {order}; do cat $name.gpulse; done >joined; gzip -kf joined"));
        for line in [
            "cat joined | TMPDIR=/nowhere gpulse report -",
            "TMPDIR=/nowhere gpulse report joined.gz",
            "cat joined | gpulse export - --format jsonl",
        ] {
            let stderr = shell(&sandbox, line).stderr;
            assert_eq!(stderr.contains("it joins recordings out of order"), is_warned_of, "{order}, {line}: {stderr}");
        }
    }
}

#[test]
fn one_core_gives_what_all_give() {
    let (sandbox, _) = cluster();
    sandbox.write("1-3.gpulse", &std::fs::read(sandbox.path("1-0.gpulse")).unwrap()[..2000]);
    sandbox.write("empty.gpulse", "");
    let line = "gpulse report *.gpulse --verbose; gpulse report *.gpulse --json";
    let on_all = shell(&sandbox, line);

    // This thread's children inherit its one core.
    let mut one = rustix::thread::CpuSet::new();
    one.set(rustix::thread::sched_getcpu());
    rustix::thread::sched_setaffinity(None, &one).unwrap();
    let on_one = shell(&sandbox, line);
    assert_eq!((on_all.stdout, on_all.stderr), (on_one.stdout, on_one.stderr));
}
