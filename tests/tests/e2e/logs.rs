//! `gpulse report` and `export` on nvidia-smi's logs. The parsers' own tests hold the many shapes of a log.

use std::process::Command;

use gpulse_tests::{Finished, Sandbox, fixture};
use serde_json::{Value, json};

fn log(name: &str) -> String {
    std::fs::read_to_string(fixture("logs").join(name)).unwrap()
}

fn run(content: impl AsRef<[u8]>, arguments: &str) -> Finished {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log", content);
    sandbox.run(&format!("{arguments} log"))
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let sandbox = Sandbox::without_gpu();
    Command::new("gzip").arg("-c").arg(sandbox.write("log", content)).output().unwrap().stdout
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, flags: &str, words: &str) {
    let finished = run(content, &format!("report {flags}"));
    assert_eq!(finished.code, Some(1));
    assert!(finished.stderr.contains(words), "{}", finished.stderr);
}

#[test]
fn encodings_and_gzip_change_nothing() {
    let text = log("h100-compute-apps.csv").replace("python3", "pythön 🐍");
    let wide = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (start, end) = text.as_bytes().split_at(100);
    let samples = run(&text, "export --format jsonl").json_lines();
    assert_eq!(samples[0]["command"], "pythön 🐍");
    for saved in [
        wide(&marked, u16::to_le_bytes),
        wide(&marked, u16::to_be_bytes),
        wide(&text, u16::to_le_bytes),
        gzip(wide(&marked, u16::to_le_bytes)),
        [gzip(start), gzip(end)].concat(),
    ] {
        assert_eq!(run(saved, "export --format jsonl").json_lines(), samples);
    }
}

#[test]
fn a_cut_gzip_gives_what_it_has_and_says_so() {
    let rows: String = (0..20_000).map(|n| format!("0, {n}\n")).collect();
    let packed = gzip(format!("index, memory.used\n{rows}"));
    let finished = run(&packed[..packed.len() / 2], "report --json");
    assert!(finished.stderr.contains("gzip stream is cut short"), "{}", finished.stderr);
    let report = finished.json();
    let count = report["gpus"][0]["metrics"]["mem_used"]["count"].as_u64().unwrap();
    assert!((9000..11_000).contains(&count) && report["skipped"] == 1, "{report}");
}

#[test]
fn times_are_local_and_a_log_starts_with_its_idle_rows() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log", log("h100-pmon.txt"));
    let start_us = |zone| Finished::of(sandbox.gpulse("report --json log").env("TZ", zone)).json()["start_us"].clone();
    assert_eq!(start_us("UTC"), 1_798_191_927_000_000_i64);
    assert_eq!(start_us("EST5EDT,M3.2.0,M11.1.0"), 1_798_209_927_000_000_i64);
}

#[test]
fn an_ambiguous_date_names_the_flag_that_settles_it() {
    let log = "timestamp, fan.speed\n01/02/1970 00:00:00, 5\n";
    assert!(run(log, "report").ok().stderr.contains("give --dates dmy"));
    assert_eq!(run(log, "report --json --dates dmy").json()["start_us"], 31 * 86_400_000_000_i64);
}

#[test]
fn energy_needs_times_or_a_row_period() {
    let dmon = "# gpu pwr\n0 100\n1 50\n0 100\n1 50\n0 100\n1 50\n";
    let untimed = run(dmon, "report --json").json();
    assert_eq!(untimed["gpus"][0]["metrics"]["power"]["mean"], 100.0);
    assert_eq!(untimed["gpus"][0]["energy_j"], Value::Null);
    assert!(run(dmon, "report").ok().stdout.contains("--row-period"));
    let timed = run(dmon, "report --json --row-period 5s").json();
    assert_eq!((&timed["gpus"][1]["energy_j"], &timed["start_us"]), (&json!(500.0), &Value::Null));
}

#[test]
fn the_time_between_a_kill_and_a_restart_is_not_energy() {
    let part = |hour| (0..11).map(move |second| format!("2025/01/01 {hour}:00:{second:02}.000, 100.00 W\n"));
    let rows: String = part(10).chain(part(15)).collect();
    let report = run(format!("timestamp, power.draw [W]\n{rows}"), "report --json").json();
    assert_eq!(report["gpus"][0]["energy_j"], 2000.0);
}

#[test]
fn our_own_csv_reads_back_as_the_same_figures() {
    for name in ["h100-query-gpu.csv", "h100-compute-apps.csv", "h100-dmon.txt", "synthetic-no-index.csv"] {
        let csv = run(log(name), "export --format csv").ok().stdout;
        let [first, again] = [log(name), csv].map(|text| run(text, "report --json").json());
        for figure in ["/start_us", "/gpus/0/energy_j", "/gpus/0/metrics/mem_used", "/processes/1/metrics/mem_used"] {
            assert_eq!(again.pointer(figure), first.pointer(figure), "{name}: {figure}");
        }
    }
}

#[test]
fn skipped_lines_are_shown_with_their_numbers() {
    let finished = run("index, fan.speed\n0, 40 %\n\n\x1b[31m^C\n", "report").ok();
    assert!(finished.stderr.contains("line 4") && finished.stderr.contains("^C"), "{}", finished.stderr);
    assert!(!finished.stderr.contains('\x1b'));
}

#[test]
fn each_refusal_names_its_cause() {
    assert_refused("0, 45 %\n", "", "name its 2 columns with --columns");
    assert_refused("0, 45 %\n", "--columns index,fan.speed,power.draw", "2 cells for 3 columns");
    assert_refused("0, 45 %\n", "--columns --query-gpu=index,fan.speed,power.draw", "2 cells for 3 columns");
    assert_refused("Failed to initialize NVML: Unknown Error\n", "", "Failed to initialize NVML");
    assert_refused("Dear diary\n", "", "line 1 is: Dear diary");
    assert_refused(Vec::from_iter(0..=255), "", "neither a gpulse recording nor text");
    assert_refused("PK\x03\x04", "", "save it as CSV");
    assert_refused(gzip("x".repeat(1 << 20)), "", "passes the limit of 262144 bytes in a line");
    assert_refused(&gzip("index\n")[..5], "", "nothing in it can be read");
}
