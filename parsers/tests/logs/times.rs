//! When each row was sampled.

use gpulse_core::SECOND;
use gpulse_parsers::line::DateOrder;
use gpulse_parsers::log::{LogError, Warning, Zone};

use crate::{Read, read, read_with};

/// 2025-01-01 00:00:00 UTC.
const NEW_YEAR_MS: i64 = 1_735_689_600_000;
const DAY_MS: i64 = 86_400_000;

fn stamped(stamps: &[&str]) -> String {
    format!(
        "timestamp, index, fan.speed\n{}",
        stamps.iter().map(|stamp| format!("{stamp}, 0, 5\n")).collect::<String>()
    )
}

fn after(start_ms: i64, read: &Read) -> Vec<i64> {
    read.times_ms().into_iter().map(|ms| ms.unwrap() - start_ms).collect()
}

fn every_two_seconds(log: &str) -> Read {
    read_with(log, |options| options.row_period_us = Some(2 * SECOND)).unwrap()
}

#[test]
fn a_date_may_stand_before_a_row_in_any_way() {
    for log in [
        "index, fan.speed\n2025-01-01 00:00:01,0, 5\n2025-01-01 00:00:01,1, 5\n",
        "[2025-01-01T00:00:00Z] index, fan.speed\n[2025-01-01T00:00:01Z] 0, 5\n[2025-01-01T00:00:01Z] 1, 5\n",
        "index, fan.speed\n2025-01-01 00:00:01,000 - 0, 5\n2025-01-01 00:00:01,000 - 1, 5\n",
        "name, index, fan.speed\n1735689601 A, 0, 5\n1735689601 A, 1, 5\n",
        "date, index, fan.speed\nWed Jan  1 00:00:01 UTC 2025, 0, 5\n1, 5\n",
        "date, time, index, fan.speed\n2025-01-01, 00:00:01, 0, 5\n2025-01-01, 00:00:01, 1, 5\n",
        "1735689601\nindex, fan.speed\n0, 5\n1, 5\n",
        "2025-01-01 00:00:00 # gpu sm\n2025-01-01 00:00:01    0  5\n2025-01-01 00:00:01    1  5\n",
    ] {
        let read = read(log);
        assert_eq!(read.rows(), [(0, 5), (1, 5)], "{log}");
        assert_eq!((after(NEW_YEAR_MS, &read), read.outcome.skipped), (vec![1000; 2], 0), "{log}");
    }
}

#[test]
fn a_clock_with_no_date_gives_durations_across_its_wrap() {
    for (stamps, step_ms) in [(["23:59:59", "00:00:01"], 2000), (["59:59.9", "00:00.4"], 500), (["0.5", "2"], 1500)] {
        let read = read(stamped(&stamps));
        assert_eq!(after(read.times_ms()[0].unwrap(), &read), [0, step_ms]);
        assert!(read.outcome.has_relative_times && read.has("origin query-gpu+relative"));
    }
}

#[test]
fn the_row_period_is_that_of_samples_not_of_rows() {
    let dmon = "# gpu sm\n0 1\n1 1\n0 1\n# gpu sm\n1 1\n";
    assert_eq!(read(dmon).times_ms(), [None; 4]);
    assert_eq!(after(0, &every_two_seconds(dmon)), [0, 0, 2000, 2000]);
    let pmon = "# gpu pid type sm command\n0 7 C 1 a\n0 8 C 1 b\n0 - - - -\n0 8 C 1 b\n";
    assert_eq!(after(0, &every_two_seconds(pmon)), [0, 0, 4000]);
}

#[test]
fn a_stamp_that_many_samples_share_only_says_when_they_began() {
    let dated_once = "Wed Jan  1 00:00:00 2025\nindex, fan.speed\n0, 5\n0, 5\n0, 5\n";
    for log in [dated_once, &stamped(&["1/1/2025 0:00"; 3])] {
        let untimed = read(log);
        assert_eq!((untimed.times_ms(), untimed.outcome.warnings), (vec![None; 3], vec![Warning::TimesTooCoarse]));
        assert_eq!(after(NEW_YEAR_MS, &every_two_seconds(log)), [0, 2000, 4000]);
    }
}

#[test]
fn a_torn_timestamp_is_not_taken_for_a_lesser_one() {
    let read = read(stamped(&["2025/01/01 00:00:00.000", "978", "00:00:02.000"]));
    assert_eq!((read.samples.len(), read.outcome.skipped), (1, 2));
}

#[test]
fn a_time_with_an_exponent_is_read_unless_a_spreadsheet_has_rounded_it() {
    let read = read("time_us,gpu,fan\n1.7356896015E+15,0,5\n1.73569E+15,0,5\n");
    assert_eq!((after(NEW_YEAR_MS, &read), read.outcome.skipped), (vec![1500], 1));
}

#[test]
fn a_logs_own_dates_show_their_order() {
    for (stamps, days) in [
        (["02/01/2025 0:00:00", "03/01/2025 0:00:00"], [1, 2]),
        (["01/02/2025 0:00:00", "01/03/2025 0:00:00"], [1, 2]),
        (["02/01/2025 0:00:00", "20/01/2025 0:00:00"], [1, 19]),
    ] {
        let read = read(stamped(&stamps));
        assert_eq!((after(NEW_YEAR_MS, &read), read.outcome.warnings), (days.map(|n| n * DAY_MS).into(), vec![]));
    }
}

#[test]
fn a_guessed_order_is_reported_and_can_be_overruled() {
    let mut stamps = vec!["02/01/2025 0:00:00"; 2000];
    assert_eq!(read(stamped(&stamps)).outcome.warnings, [Warning::GuessedDateOrder(DateOrder::MonthFirst)]);
    stamps.push("03/01/2025 0:00:00");
    assert_eq!(read_with(stamped(&stamps), |_| {}), Err(LogError::DateOrder { line: 2002 }));
    let told = read_with(stamped(&stamps), |options| options.date_order = Some(DateOrder::DayFirst)).unwrap();
    assert_eq!(after(NEW_YEAR_MS, &told).last(), Some(&(2 * DAY_MS)));
}

#[test]
fn rows_that_are_newest_first_or_shuffled_are_sorted() {
    let log = |seconds: &[i64]| {
        let rows: String = seconds.iter().map(|s| format!("2025/01/01 00:00:{s:02}.000, 0, {s}\n")).collect();
        read(format!("timestamp, index, fan.speed\n{rows}"))
    };
    let in_order = log(&[1, 2, 3, 4, 5, 6]);
    for seconds in [[6, 5, 4, 3, 2, 1], [3, 6, 1, 5, 2, 4], [1, 3, 4, 6, 5, 2]] {
        let read = log(&seconds);
        assert_eq!((read.records, read.outcome.warnings), (in_order.records.clone(), vec![Warning::Sorted]));
    }
    assert_eq!(log(&[4, 5, 1, 2, 3]).outcome.warnings, [], "one step back is two logs in one file");
}

#[test]
fn newest_first_gives_the_sorted_log_in_any_format() {
    type Sample = fn(i64) -> String;
    let logs: [(&str, Sample); 6] = [
        ("#Time gpu pwr\n", |s| format!("{} 0 {s}\n", ["23:59:57", "23:59:58", "23:59:59", "00:00:00"][s as usize])),
        ("time_us,gpu,power\n", |s| format!("{},0,{s}\n", 1_735_689_600_000_000 + s * SECOND)),
        ("t,gpu0_power_w,gpu1_power_w\n", |s| format!("{s},{s},9\n")),
        ("", |s| format!("0, pwrDraw, {}, {s}\n", 1_735_689_600_000_000 + s * SECOND)),
        ("", |s| format!("01-01-2025 00:00:0{s} RAM 1/2MB GR3D_FREQ {s}%\n")),
        ("", |s| format!("Wed Jan  1 00:00:0{s} 2025\npower.draw\n{s}\n9\n")),
    ];
    for (header, sample) in logs {
        let log = |seconds: [i64; 4]| read(header.to_owned() + &seconds.map(sample).concat());
        let (in_order, reversed) = (log([0, 1, 2, 3]), log([3, 2, 1, 0]));
        assert_eq!((reversed.records, reversed.outcome.warnings), (in_order.records, vec![Warning::Sorted]));
    }
}

#[test]
fn the_gpus_of_a_shuffled_log_are_told_apart_once_it_is_sorted() {
    let row = |n: usize| format!("2025/01/01 00:00:{:02}.00{}, {n}\n", n / 2, n % 2);
    let log = |stride: usize| {
        read(format!("timestamp, fan.speed\n{}", String::from_iter((1..=20).map(|n| row(n * stride % 20)))))
    };
    let expected: Vec<(u16, i64)> = (0..20).map(|n| (n % 2, n.into())).collect();
    assert_eq!([log(7).rows(), log(13).rows(), log(19).rows()], [expected.clone(), expected.clone(), expected]);
}

#[test]
fn windows_prints_the_date_and_the_time_on_two_lines() {
    let read = read("Wed 01/15/2025\nC:\\>time /T\n02:10 PM\nindex, fan.speed\n0, 1\n");
    assert_eq!((after(NEW_YEAR_MS, &read), read.outcome.skipped), (vec![(14 * 24 + 14) * 3_600_000 + 600_000], 1));
}

/// Its clocks go back from two hours ahead of UTC to one at three in the morning.
#[derive(Debug)]
struct Autumn;

impl Zone for Autumn {
    fn offsets_s(&self, wall_s: i64) -> [i32; 2] {
        match wall_s / 3600 % 24 {
            ..2 => [7200; 2],
            2 => [7200, 3600],
            _ => [3600; 2],
        }
    }
}

#[test]
fn the_hour_that_comes_twice_keeps_its_order() {
    let log = stamped(
        &["02:59:59", "02:00:00", "03:00:00", "02:00:01Z"].map(|t| format!("2025-01-01 {t}")).each_ref().map(|s| &**s),
    );
    let read = read_with(log, |options| options.zone = Some(Box::new(Autumn))).unwrap();
    assert_eq!(after(NEW_YEAR_MS, &read), [3_599_000, 3_600_000, 7_200_000, 7_201_000]);
}

#[test]
fn a_watched_amd_smi_has_a_time_for_each_gpu() {
    let gpu = |s, index| format!("TIMESTAMP: 173568960{s}\nGPU: {index}\n  POWER:\n    SOCKET_POWER: 7 W\n");
    let read = read([gpu(0, 0), gpu(0, 1), gpu(2, 0)].concat());
    assert_eq!((after(NEW_YEAR_MS, &read), read.outcome.skipped), (vec![0, 0, 2000], 0));
}
