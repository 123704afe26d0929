//! A log as people really save it gives the records of the clean one.

use gpulse_core::{Metric, Sample};
use gpulse_parsers::log::{Flaw, LogOptions};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{FIXTURES, read, read_pieces, read_with};

fn each_line(log: &str, change: impl Fn(&str) -> String) -> String {
    log.lines().map(|line| change(line) + "\n").collect()
}

fn is_smi_csv(name: &str) -> bool {
    name.ends_with(".csv") && name != "synthetic-gpulse.csv"
}

/// A way to mangle a log, and how many bad lines it adds.
type Mangling = (&'static str, fn(&str) -> String, u64);

fn assert_same(name: &str, log: &str, manglings: &[Mangling]) {
    for (how, mangle, bad_lines) in manglings {
        let mangled = read_with(mangle(log), |_| {}).unwrap_or_else(|error| panic!("{name}, {how}: {error}"));
        assert_eq!(mangled.records, read(log).records, "{name}, {how}");
        assert_eq!(mangled.outcome.skipped, *bad_lines, "{name}, {how}: {:?}", mangled.outcome.first_skipped);
    }
}

#[test]
fn terminals_editors_and_web_pages_change_nothing() {
    let manglings: &[Mangling] = &[
        ("CRLF", |log| log.replace('\n', "\r\n"), 0),
        ("CR", |log| log.replace('\n', "\r"), 0),
        ("no last line end", |log| log.trim_end().into(), 0),
        ("byte-order mark", |log| format!("\u{feff}{log}"), 0),
        ("NUL runs", |log| each_line(log, |line| format!("\0\0\0\0{line}\0")), 0),
        ("blank lines", |log| each_line(log, |line| format!("{line}\n  \n")), 0),
        ("indentation", |log| each_line(log, |line| format!("    {line} ")), 0),
        ("indentation by tabs", |log| each_line(log, |line| format!("\t{line}")), 0),
        ("traced command", |log| format!("+ nvidia-smi\n{log}"), 1),
        ("quotation", |log| each_line(log, |line| format!("> {line}")), 0),
        ("colour", |log| each_line(log, |line| format!("\x1b[32m{line}\x1b[0m")), 0),
        ("no-break spaces", |log| log.replace(' ', "\u{a0}"), 0),
        ("full-width digits", |log| log.replace('1', "１"), 0),
        ("fence and prompts", |log| format!("```sh\nroot@node:~# nvidia-smi\n{log}^C\n$\n```\n"), 3),
        ("title", |log| format!("GPU power log\nName, Alice\nExported, 2026-01-02\n\n{log}"), 3),
        ("errors", |log| log.replacen('\n', "\nFailed to initialize NVML: Unknown Error\n", 1), 1),
    ];
    FIXTURES.iter().for_each(|(name, log)| assert_same(name, log, manglings));
}

#[test]
fn spreadsheets_and_scripts_change_nothing() {
    fn each_cell(log: &str, separator: &str, change: fn(&str) -> String) -> String {
        each_line(log, |line| line.split(", ").map(change).collect::<Vec<_>>().join(separator))
    }
    fn with_decimal_comma(cell: &str) -> String {
        if cell.ends_with(" W") || cell.contains('/') { cell.replace('.', ",") } else { cell.into() }
    }
    fn with_thousands(cell: &str) -> String {
        let grouped = cell.strip_suffix(" MiB").filter(|digits| digits.len() > 3).map(|d| d.split_at(d.len() - 3));
        grouped.map_or(cell.into(), |(thousands, rest)| format!("\"{thousands},{rest}\""))
    }
    fn with_header_changed(log: &str, change: fn(&str) -> String) -> String {
        let (header, rows) = log.split_once('\n').unwrap();
        format!("{}\n{rows}", change(header))
    }
    let manglings: &[Mangling] = &[
        ("tabs", |log| each_cell(log, "\t", str::to_owned), 0),
        ("semicolons", |log| format!("sep=;\n{};;;\n", each_cell(log, ";", with_decimal_comma)), 0),
        ("quotes", |log| each_cell(log, ",", |cell| format!("\"{}\"", with_decimal_comma(cell))), 0),
        ("thousands", |log| each_cell(log, ",", with_thousands), 0),
        ("one cell a row", |log| each_line(log, |line| format!("\"{line}\";;")), 0),
        ("trailing separator", |log| each_line(log, |line| format!("{line},")), 0),
        ("no units", |log| [" MiB", " MHz", " W", " %"].iter().fold(log.into(), |log, unit| log.replace(unit, "")), 0),
        ("no units in the header", |log| log.replace(" [MiB]", "").replace(" [W]", ""), 0),
        ("ISO dates", |log| log.replace('/', "-").replace("N-A", "N/A"), 0),
        ("US dates", |log| log.replace("2026/12/25", "12/25/2026").replace("2025/03/14", "3/14/25"), 0),
        ("German dates", |log| log.replace("2026/12/25", "25.12.2026").replace("2025/03/14", "14.03.2025"), 0),
        ("header twice", |log| with_header_changed(log, |header| format!("{header}\n{header}")), 0),
        ("capitals", |log| with_header_changed(log, |header| header.replace("timestamp", "TIMESTAMP")), 0),
    ];
    FIXTURES.iter().filter(|(name, _)| is_smi_csv(name)).for_each(|(name, log)| assert_same(name, log, manglings));
}

#[test]
fn columns_go_by_name() {
    for (name, log) in FIXTURES.iter().filter(|(name, _)| is_smi_csv(name)) {
        let reversed = each_line(log, |line| line.rsplit(", ").collect::<Vec<_>>().join(", "));
        let [mut clean, mut reversed] = [read(log).samples, read(reversed).samples];
        [&mut clean, &mut reversed].into_iter().for_each(|all| all.sort_by_key(|sample| (sample.time, sample.series)));
        assert_eq!(reversed, clean, "{name}");
    }
}

#[test]
fn a_log_cut_at_any_byte_gives_only_values_that_the_whole_has() {
    // The other fixtures end their rows with a bare number, in which not every cut can be seen.
    for (name, log) in FIXTURES.iter().filter(|(name, _)| name.contains("table") || name.contains("pmon")) {
        let whole = read(log).samples;
        for cut in (0..log.len()).filter_map(|length| read_with(&log.as_bytes()[..length], |_| {}).ok()) {
            assert!(whole.starts_with(&cut.samples), "{name}: {:?}", cut.records.last());
        }
    }
}

#[test]
fn a_report_cut_anywhere_gives_no_value_that_the_whole_lacks() {
    for (name, log) in FIXTURES
        .iter()
        .filter(|(name, _)| ["-q.", "smi", "tegra", "gpustat", "jsonl"].iter().any(|word| name.contains(word)))
    {
        let whole = read(log).samples;
        // A value that several lines make up, or that has a fallback, may differ until its last line has come.
        let is_final = |sample: &&Sample| sample.value.is_ok() && sample.series.metric != Metric::THROTTLE_REASONS;
        let lengths = (0..log.len()).step_by(1 + log.len() / 200);
        for cut in lengths.filter_map(|length| read_with(&log.as_bytes()[..length], |_| {}).ok()) {
            let is_right = cut.samples.iter().filter(is_final).all(|sample| whole.contains(sample));
            assert!(is_right, "{name}: {:?}", cut.records);
        }
    }
}

#[test]
fn a_row_cut_inside_its_last_cell_is_skipped() {
    let log = "index, power.draw [W], memory.used [MiB]\n0, 61.20 W, 1480 MiB\n0, 63.75 W, 20310 MiB";
    for length in log.rfind('\n').unwrap() + 2..log.len() {
        let read = read(&log[..length]);
        assert_eq!(read.values(0, Metric::MEM_USED), [Ok(1480 << 20)], "{}", &log[..length]);
        assert_eq!(read.outcome.first_skipped.iter().map(|s| (s.line, s.flaw)).collect::<Vec<_>>(), [(3, Flaw::Cut)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn how_the_bytes_are_split_makes_no_difference(
        logs in prop::collection::vec(prop::sample::select(FIXTURES), 1..3),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"\0\r\n,\"\xc3\x1b9"[..])), 0..8),
        lengths in prop::collection::vec(1..200_usize, 1..8),
    ) {
        let mut log: Vec<u8> = logs.iter().flat_map(|(_, log)| log.bytes()).collect();
        for (place, byte) in damage {
            log.insert(place.index(log.len()), byte);
        }
        let mut rest = &log[..];
        let pieces = lengths.iter().cycle().map_while(|&length| {
            (!rest.is_empty()).then(|| rest.split_off(..length.min(rest.len())).unwrap())
        });
        prop_assert_eq!(read_pieces(pieces, LogOptions::default()), read_with(&log, |_| {}));
    }
}
