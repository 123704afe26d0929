//! What cannot be read, and why.

use gpulse_parsers::log::{Flaw, Limit, LogError, LogOptions, LogParser};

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
        _ => lines("pid, name\n", count, |n| format!("{n}, a\n")),
    };
    for limit in [Limit::LineBytes, Limit::Columns, Limit::Headers, Limit::Gpus, Limit::Processes] {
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
