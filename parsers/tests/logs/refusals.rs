//! What cannot be read, and why.

use gpulse_parsers::log::{Flaw, Limit, LogError, LogOptions, LogParser, Unsupported, Warning};

use crate::{read, read_with};

fn why_unreadable(log: &str) -> (u64, Flaw) {
    match read_with(log, |_| {}) {
        Err(LogError::Unreadable(skipped)) => (skipped.line, skipped.flaw),
        other => panic!("{log}: {other:?}"),
    }
}

#[test]
fn the_most_telling_line_explains_a_log_with_no_values() {
    assert_eq!(read_with(" \n\0\0", |_| {}), Err(LogError::Empty));
    assert_eq!(why_unreadable("hello\nworld\n"), (1, Flaw::Foreign));
    assert_eq!(why_unreadable("$ go\nNo devices were found\n"), (2, Flaw::Error));
    assert_eq!(why_unreadable("a title\n0, Tesla T4, 5 %\n"), (2, Flaw::NoHeader { cells: 3 }));
    assert_eq!(why_unreadable("index, fan.speed\n0, 1, 2\n"), (2, Flaw::CellCount { found: 3, expected: 2 }));
}

#[test]
fn the_keys_of_indented_json_are_no_prefixes() {
    let json = "[\n  {\n    \"metric\": \"mem_used\",\n    \"value\": 5,\n    \"gpu\": 0,\n  }\n]\n";
    assert!(matches!(read_with(json, |_| {}), Err(LogError::Unreadable(_))));
}

#[test]
fn a_row_of_totals_is_no_gpu() {
    let read = read("device,GPU use (%)\ncard0,80\ncard1,7\n\nTotal,87\n");
    assert_eq!((read.rows(), read.outcome.skipped), (vec![(0, 80), (1, 7)], 1));
}

#[test]
fn a_cell_too_many_does_not_shift_the_columns() {
    let log = "timestamp, fan.speed\n2025/01/01 00:00:00.000, 0, 40\n";
    assert_eq!(why_unreadable(log), (2, Flaw::CellCount { found: 3, expected: 2 }));
}

#[test]
fn a_row_of_which_only_the_timestamp_is_left_is_not_a_date_line() {
    let stamp = "2025/01/01 00:00:00.000";
    assert_eq!(read(format!("timestamp, fan.speed\n{stamp}, 40\n{stamp}\n{stamp}, 41\n")).outcome.skipped, 1);
}

#[test]
fn pmon_with_no_header_is_not_guessed_at_in_any_other_shape() {
    assert_eq!(why_unreadable("0 17 C 50 9 - - - - python\n"), (1, Flaw::NoHeader { cells: 10 }));
    assert_eq!(why_unreadable("0 17 C 4778 0 50 9 - - - - python\n"), (1, Flaw::NoHeader { cells: 12 }));
}

#[test]
fn a_bad_row_gives_no_values_at_all_and_only_the_first_are_kept() {
    let read = read(format!("index, fan.speed, power.draw\r\n\r\n{}0, 1, 2\r\n", "0, 7, 7 MiB\r\n".repeat(9)));
    assert_eq!((read.rows(), read.outcome.skipped), (vec![(0, 1), (0, 2)], 9));
    assert_eq!(read.outcome.first_skipped.iter().map(|skipped| skipped.line).collect::<Vec<_>>(), [3, 4, 5, 6, 7]);
    assert_eq!(read.outcome.first_skipped[0].flaw.to_string(), "cell 3 is not in the unit of its column");
}

#[test]
fn each_limit_is_reached_and_then_refused() {
    fn lines(header: &str, count: usize, line: fn(usize) -> String) -> String {
        std::iter::once(header.into()).chain((0..count).map(line)).collect()
    }
    let log_of = |limit, count| match limit {
        Limit::LineBytes => format!("fan.speed\n1\n{}", "x".repeat(count)),
        Limit::Columns => format!("fan.speed{}\n", ",x".repeat(count - 1)),
        Limit::Headers => lines("", count, |n| format!("fan.speed, x{n}\n")),
        Limit::Gpus => lines("index, fan.speed\n", count, |n| format!("{n}, 1\n")),
        Limit::Depth => lines("<nvidia_smi_log>\n", count - 1, |_| "<a>\n".into()),
        _ => lines("pid, name\n", count, |n| format!("{n}, a\n")),
    };
    for limit in [Limit::LineBytes, Limit::Columns, Limit::Headers, Limit::Gpus, Limit::Depth, Limit::Processes] {
        let feed = |count| LogParser::new(LogOptions::default()).feed(log_of(limit, count).as_bytes(), &mut ignore);
        assert_eq!(feed(limit.most()), Ok(()), "{limit}");
        assert!(matches!(feed(limit.most() + 1), Err(LogError::TooMuch { limit: passed, .. }) if passed == limit));
    }
}

fn ignore(_: gpulse_core::Record<'_>) {}

#[test]
fn nuls_do_not_count_towards_a_lines_length() {
    let read = read(format!("fan.speed\n{}7\n", "\0".repeat(2 * Limit::LineBytes.most())));
    assert_eq!(read.rows(), [(0, 7)]);
}

#[test]
fn many_gpus_with_many_columns_are_refused_early() {
    let names: String = (0..200).map(|n| format!(", c{n}x")).collect();
    let rows: String = (0..501).map(|gpu| format!("{gpu}, 1{}\n", ", 1".repeat(200))).collect();
    let error = read_with(format!("index, fan.speed{names}\n{rows}"), |_| {}).unwrap_err();
    assert_eq!(error, LogError::TooMuch { line: 502, limit: Limit::Series });
}

#[test]
fn words_over_numbers_are_a_header_even_if_none_is_known() {
    for (log, names) in [
        ("sepal,petal\n5.1,3.5\n", 2),
        ("temperature,humidity\n5,80\n", 2),
        ("a note\nwatts drawn\n70\n", 1),
        ("date,name,amount\n2025-01-01,Al,5\n", 3),
    ] {
        let error = read_with(log, |_| {}).unwrap_err();
        assert!(matches!(error, LogError::UnknownHeader { cells, .. } if cells == names), "{log}: {error:?}");
    }
}

#[test]
fn markup_and_source_code_are_no_empty_log() {
    for log in [
        "<a>\n<gpu_util>\n</a>\n",
        "{\n\"gpu_util\": {\n}}\n",
        "metric: mem_used\nvalue: 5\n",
        "import x\npower_w, gpu_util\npass\n",
    ] {
        assert!(matches!(read_with(log, |_| {}), Err(LogError::Unreadable(_))), "{log}");
    }
}

#[test]
fn a_format_that_would_be_misread_is_refused_by_name() {
    for (log, format) in [
        ("timestamp,run_id,duration,gpu_power,gpu_energy\n2025-01-01T10:00:00,a,60,50,0.1\n", Unsupported::CodeCarbon),
        (
            "# TYPE DCGM_FI_DEV_GPU_UTIL gauge\nDCGM_FI_DEV_GPU_UTIL{gpu=\"0\",UUID=\"a\"} 9\n",
            Unsupported::DcgmExporter,
        ),
        ("{\"system.gpu.0.gpu\": 61, \"_timestamp\": 1590000000}\n", Unsupported::WandbEvents),
        ("{\n  \"schema\": 1,\n  \"gpus\": []\n}\n", Unsupported::Report),
    ] {
        assert_eq!(read_with(log, |_| {}), Err(LogError::Unsupported(format)));
    }
}

#[test]
fn xml_expands_no_entity_of_its_own_and_lets_no_control_through() {
    let process =
        "<process_info><pid>7</pid><process_name>&e;&lt;&#10;&</process_name><used_memory>1 MiB</used_memory>";
    let read = read(format!(
        "<!DOCTYPE x [<!ENTITY e \"boom\">]>\n<nvidia_smi_log><gpu><processes>{process}</process_info></processes></gpu>\n"
    ));
    assert!(read.has("process 7 &e;< &"), "{:?}", read.records);
}

#[test]
fn a_log_with_no_readings_is_neither_called_empty_nor_passed_in_silence() {
    for log in ["#Entity POWER\nID\n", "<nvidia_smi_log>\n</nvidia_smi_log>\n", "2025-01-01 00:00:00\n"] {
        assert_eq!(read_with(log, |_| {}), Err(LogError::NoRows), "{log}");
    }
    assert_eq!(read("GPU 0000:07:00.0\n  Compute Mode : Default\n").outcome.warnings, [Warning::NoReadings]);
}
