//! `gpulse load-sensor`, as Grid Engine drives it.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use gpulse_tests::{Running, Sandbox, binary, eventually, root};

struct Sensor {
    running: Running,
    answers: BufReader<ChildStdout>,
}

impl Sensor {
    /// Starts it by its name alone.
    fn start(sandbox: &Sandbox) -> Self {
        std::os::unix::fs::symlink(binary(), sandbox.path("bin/gpulse-load-sensor")).unwrap();
        let mut running = Running::start(sandbox.command("gpulse-load-sensor").env("HOST", "n1").stdin(Stdio::piped()));
        Self { answers: BufReader::new(running.child().stdout.take().unwrap()), running }
    }

    fn send(&mut self, line: &str) {
        self.running.child().stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// The lines between `begin` and `end`.
    fn ask(&mut self) -> Vec<String> {
        self.send("\n");
        let mut lines = (&mut self.answers).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "begin");
        lines.take_while(|line| line != "end").collect()
    }

    fn wait_for_keys(&mut self, counts: [usize; 2]) {
        eventually("the GPUs have those keys", || {
            let report = self.ask();
            let keys = |gpu| report.iter().filter(|line| line.starts_with(&format!("n1:gpu.{gpu}."))).count();
            ([0, 1].map(keys) == counts).then_some(())
        });
    }
}

#[test]
fn the_first_answer_has_the_14_keys_in_order() {
    let script = "util=37 mem_util=12 mem=1GiB mem_total=80GiB ecc_corrected=5 ecc_uncorrected=1; call=Init delay=1s";
    let sandbox = Sandbox::with_nvml(script);
    let mut sensor = Sensor::start(&sandbox);
    let report = sensor.ask();
    let pairs: Vec<_> = report.iter().map(|line| line.strip_prefix("n1:gpu.0.").unwrap()).collect();
    let bytes = |place: usize| pairs[place].split_once(':').unwrap().1.parse::<u64>().unwrap();
    assert!(bytes(5) > 1 << 30 && bytes(4) + bytes(5) == 80 << 30, "memused includes the reserve: {pairs:?}");
    insta::assert_snapshot!(pairs.join("\n"), @r"
    name:NVIDIA H100 80GB HBM3
    busId:00000000:1A:00.0
    fanspeed:0
    clockspeed:1980
    memfree:84322287616
    memused:1577058304
    memtotal:85899345920
    utilgpu:37
    utilmem:12
    prevhrsbiteccerror:0
    prevhrdbiteccerror:0
    sbiteccerror:5
    dbiteccerror:1
    temperature:35
    ");
    sensor.send("quit\n");
    assert_eq!((&mut sensor.answers).lines().count(), 0);
    sensor.running.finish().ok();
}

#[test]
fn a_gpu_that_fails_loses_its_keys_until_it_is_back() {
    for fault in ["hang", "crash", "lost"] {
        let sandbox = Sandbox::with_nvml(&format!("gpus=2; gpu=0 if=trouble fault={fault}"));
        let mut sensor = Sensor::start(&sandbox);
        sensor.wait_for_keys([14, 14]);
        let trouble = sandbox.write("trouble", "");
        sensor.wait_for_keys([0, 14]);
        std::fs::remove_file(trouble).unwrap();
        sensor.wait_for_keys([14, 14]);
        // The end of its input ends it too.
        sensor.running.finish().ok();
    }
}

#[test]
fn it_answers_without_a_driver_and_finds_one_that_comes_later() {
    let sandbox = Sandbox::with_nvml("gpus=2; unless=loaded call=Init error=9");
    sandbox.write_program("bin/nvidia-smi", "#!/bin/sh\nexit 9\n");
    let mut sensor = Sensor::start(&sandbox);
    assert_eq!(sensor.ask(), [""; 0]);
    sandbox.write("loaded", "");
    sensor.wait_for_keys([14, 14]);
}

#[test]
fn what_a_gpu_lacks_is_left_out_and_no_counter_is_cleared() {
    let sandbox = Sandbox::with_nvml("log=calls fan=55 ecc_corrected=none ecc_uncorrected=none temperature=none");
    let report = sandbox.run("load-sensor --once --host other").ok().stdout;
    assert!(report.contains("\nother:gpu.0.fanspeed:55\n") && report.ends_with("utilmem:0\nend\n"), "{report}");
    assert!(!sandbox.read("calls").contains("Clear"));
}

#[test]
fn a_replay_says_so_in_the_name() {
    let sandbox = Sandbox::without_gpu();
    std::fs::copy(root().join("host/assets/demo.gpulse"), sandbox.path("demo")).unwrap();
    let finished = sandbox.run("load-sensor --once --source replay:demo").ok();
    assert!(finished.stdout.contains(":gpu.0.name:replay of NVIDIA H100"), "{}", finished.stdout);
}

#[test]
fn there_are_14_complexes_for_each_gpu_and_none_for_a_partition() {
    let rows = Sandbox::with_nvml("gpus=2; gpu=1 mig=3").run("load-sensor --complexes").ok().stdout;
    let rows: Vec<_> = rows.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!((rows.len(), &*rows[18]), (28, "gpu.1.memfree gpu.1.memfree MEMORY <= YES NO 0 0"));
    assert_eq!(Sandbox::without_gpu().run("load-sensor --complexes 3").ok().stdout.lines().count(), 42);
}
