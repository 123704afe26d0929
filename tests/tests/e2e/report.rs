//! `gpulse report`: its flags, its files and its errors. What a summary says is tested in the `report` crate.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use gpulse_core::codec::{HEADER, MAX_FRAME, Writer};
use gpulse_core::{Clock, Event, EventKind, Gpu, Meaning, Metric, Origin, Record, SECOND, Sample, Series, Sink, Time};
use gpulse_tests::{Finished, Running, Sandbox, root};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::json;

/// 2026-12-25 10:00:00 UTC.
pub(crate) const START_US: i64 = 1_798_192_800 * SECOND;

/// A recording in which `each_second` gives the samples, on a clock that is not Unix time.
pub(crate) fn recording(
    host: &str,
    seconds: std::ops::Range<i64>,
    each_second: impl Fn(&mut dyn Sink, Time, i64),
) -> Vec<u8> {
    let mut file = HEADER.to_vec();
    let mut writer = Writer::new([0; MAX_FRAME], |frame: &[u8]| file.extend_from_slice(frame));
    let (uuid, mut origin, mut gpu) = (format!("GPU-{host}"), Origin::new("nvml"), Gpu::new(0));
    (origin.host, gpu.uuid, gpu.name) = (host, &uuid, "Synthetic GPU");
    for second in seconds {
        let time = Time::from_us((777 + second) * SECOND);
        writer.record(Record::Clock(Clock { time, unix_us: START_US + second * SECOND }));
        writer.record(Record::Origin(origin));
        writer.record(Record::Gpu(gpu));
        each_second(&mut writer, time, second);
        writer.flush();
    }
    writer.record(Record::Event(Event::new(None, None, EventKind::Closed)));
    writer.flush();
    file
}

fn at_100_watts(host: &str, seconds: std::ops::Range<i64>) -> Vec<u8> {
    recording(host, seconds, |sink, time, _| {
        sink.sample(Sample::new(time, Series::new(0, Metric::POWER, Meaning::Point), Ok(100_000)))
    })
}

#[test]
fn the_real_recording_has_the_promised_shape() {
    let sandbox = Sandbox::without_gpu();
    std::fs::copy(root().join("host/assets/demo.gpulse"), sandbox.path("demo.gpulse")).unwrap();
    let report = sandbox.run("report demo.gpulse --json").json();
    let (gpu, job, process) = (&report["gpus"][0], &report["job"], &report["processes"][0]);
    assert_eq!((&report["schema"], &report["skipped"], &report["dropped"]), (&json!(1), &json!(0), &json!(0)));
    assert_eq!((&gpu["status"], &job["exit_code"], &job["gpus_used"]), (&json!("ok"), &json!(0), &json!(1)));
    assert!(report["start_us"].is_i64() && report["phases"].is_array() && process["pid"].is_u64());
    assert!(job["peak_mem_used"].is_i64() && process["metrics"]["mem_used"]["max"].is_i64());
    let [counted, integrated] = ["counter_j", "integrated_j"].map(|name| gpu["energy"][name].as_f64().unwrap());
    assert!((integrated / counted - 1.0).abs() < 0.01, "{integrated} J against {counted} J");

    let text = sandbox.run("report demo.gpulse --verbose").ok().stdout;
    assert!(
        text.contains("power limit 700 W") && text.contains("driver 580") && text.contains("own sensors"),
        "{text}"
    );
}

#[test]
fn every_form_of_a_window_gives_the_same_energy() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a.gpulse", at_100_watts("a", 0..61));
    for window in
        ["--from 10s --to 0.5m", "--from 10:00:10 --to 2026-12-25T10:00:30", "--from 1798192810 --to 1798192830000000"]
    {
        let report = sandbox.run(&format!("report a.gpulse --json {window}")).json();
        assert_eq!(
            (&report["energy_j"], &report["start_us"]),
            (&json!(2000.0), &json!(START_US + 10 * SECOND)),
            "{window}"
        );
    }
    let piped = Finished::of(sandbox.command("sh").args(["-c", "gzip < a.gpulse | gpulse report - --json --from 50s"]));
    assert_eq!(piped.json()["energy_j"], 1000.0);
}

#[test]
fn a_window_that_cannot_be_is_explained() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a.gpulse", at_100_watts("a", 0..61));
    sandbox.write("untimed.csv", "power.draw [W]\n100 W\n200 W\n");
    for (arguments, code, words) in [
        ("a.gpulse --from 20s --to 10s", 2, "--from must be before --to"),
        ("a.gpulse --from soon", 2, "a time from the start"),
        ("a.gpulse --from 1h", 1, "nothing was recorded between"),
        ("untimed.csv --to 1s", 1, "--row-period"),
    ] {
        let run = sandbox.run(&format!("report {arguments}"));
        assert!(run.code == Some(code) && run.stderr.contains(words), "{arguments}: {run:?}");
    }
}

#[test]
fn files_are_one_job_in_any_order_and_count_once() {
    let sandbox = Sandbox::without_gpu();
    for (name, host, seconds) in [("a1", "a", 0..20), ("a2", "a", 20..40), ("a3", "a", 40..61), ("b", "b", 0..61)] {
        sandbox.write(name, at_100_watts(host, seconds));
    }
    sandbox.write("copy", at_100_watts("b", 0..61));
    let report = sandbox.run("report a3 b a1 copy a2 ./a2 --json").json();
    assert_eq!((&report["energy_j"], &report["duration_s"]), (&json!(12_000.0), &json!(60.0)));
    assert_eq!(
        (&report["gpus"][0]["host"], &report["gpus"][1]["host"], &report["gpus"][2]),
        (&json!("a"), &json!("b"), &json!(null))
    );
}

#[test]
fn one_bad_file_among_many_is_left_out_with_a_warning() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("good", at_100_watts("a", 0..11));
    sandbox.write("empty", "");
    let run = sandbox.run("report empty good --json");
    assert!(run.stderr.contains("empty: it is left out"), "{}", run.stderr);
    assert_eq!(run.json()["energy_j"], 1000.0);
    for (arguments, words) in
        [("empty", "cannot read empty"), ("good missing", "cannot open missing"), ("lib", "lib/*")]
    {
        let run = sandbox.run(&format!("report {arguments}"));
        assert!(run.code == Some(1) && run.stderr.contains(words) && run.stdout.is_empty(), "{arguments}: {run:?}");
    }
}

#[test]
fn a_cut_and_damaged_recording_gives_the_rest_and_says_so() {
    let sandbox = Sandbox::without_gpu();
    let mut bytes = at_100_watts("a", 0..100);
    let length = bytes.len();
    bytes[length / 4] ^= 0xff;
    sandbox.write("cut", &bytes[..length / 2]);
    let run = sandbox.run("report cut").ok();
    assert!(run.stderr.contains("damaged chunk") && run.stdout.contains("cut short"), "{run:?}");
    let energy_j = sandbox.run("report cut --json").json()["energy_j"].as_f64().unwrap();
    assert!((4700.0..5000.0).contains(&energy_j), "{energy_j}");
}

#[test]
fn a_slow_read_shows_progress_on_a_terminal_and_wipes_it() {
    let sandbox = Sandbox::without_gpu();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = openpt(flags).unwrap();
    unlockpt(&terminal).unwrap();
    let stderr = ioctl_tiocgptpeer(&terminal, flags).unwrap();
    let mut command = sandbox.gpulse("report -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(stderr).spawn().unwrap();
    drop(command);
    let mut terminal = File::from(terminal);
    rustix::fs::fcntl_setfl(&terminal, rustix::fs::OFlags::NONBLOCK).unwrap();

    let (mut stdin, mut seen) = (child.stdin.take().unwrap(), Vec::new());
    stdin.write_all(b"index, power.draw [W]\n").unwrap();
    gpulse_tests::eventually("the bar is drawn", || {
        stdin.write_all(b"0, 100 W\n").unwrap();
        terminal.read_to_end(&mut seen).ok();
        seen.starts_with(b"\rreading").then_some(())
    });
    drop(stdin);
    assert!(child.wait().unwrap().success());
    gpulse_tests::eventually("the bar is wiped", || {
        terminal.read_to_end(&mut seen).ok();
        seen.ends_with(b"\r\x1b[K").then_some(())
    });
}

#[test]
fn a_reader_that_has_had_enough_is_no_error() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a", at_100_watts("a", 0..5000));
    let mut export = Running::start(&mut sandbox.gpulse("export a --format jsonl"));
    drop(export.child().stdout.take());
    assert_eq!(export.finish().ok().stderr, "");
}

#[test]
fn a_rotated_file_keeps_its_place_when_it_opens_with_old_buffered_samples() {
    let sandbox = Sandbox::without_gpu();
    for (name, seconds) in [("first", 0..3), ("second", 3..6), ("third", 6..9)] {
        let bytes = recording("a", seconds, |sink, time, second| {
            if second == 6 {
                sink.sample(Sample::new(
                    time.plus(-5 * SECOND),
                    Series::new(0, Metric::GPU_UTIL, Meaning::Mean),
                    Ok(0),
                ));
            }
            sink.sample(Sample::new(time, Series::new(0, Metric::POWER, Meaning::Point), Ok(100_000)));
        });
        sandbox.write(name, bytes);
    }
    let report = sandbox.run("report third second first --json").json();
    assert_eq!((&report["energy_j"], &report["inputs"][1]["name"]), (&json!(800.0), &json!("second")));
}

#[test]
fn a_window_can_count_back_from_now_and_a_doubtful_day_is_named() {
    let sandbox = Sandbox::without_gpu();
    let now_s = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let log = |times_s: std::ops::Range<u64>| {
        let rows: String = times_s.step_by(60).map(|time_s| format!("{time_s}, 0, 100\n")).collect();
        format!("timestamp, index, power.draw [W]\n{rows}")
    };
    sandbox.write("recent.csv", log(now_s - 3 * 86_400..now_s + 3600));
    for (window, length_s) in [("--from=-2h --to -1h", 3600.0), ("--from yesterday --to today", 86_400.0)] {
        let run = sandbox.run(&format!("report --json recent.csv {window}"));
        assert_eq!(run.stderr, "");
        assert_eq!(run.json()["duration_s"], length_s);
    }

    // From Friday 2026-12-25 at 23:00.
    let start_s = 1_798_239_600;
    sandbox.write("days.csv", log(start_s..start_s + 2 * 86_400));
    sandbox.write("night.csv", log(start_s..start_s + 8 * 3600));
    let warning = |file| sandbox.run(&format!("report {file} --from 02:10 --to 03:00")).ok().stderr;
    assert!(warning("days.csv").contains("--from was taken to be on Saturday 2026-12-26"));
    assert_eq!(warning("night.csv"), "");
}
