//! Logs with something before every line.

use gpulse_core::Metric;

use crate::{FIXTURES, read, read_with};

fn prefixed(log: &str, prefix: impl Fn(usize) -> String) -> String {
    log.lines().enumerate().map(|(number, line)| format!("{}{line}\n", prefix(number))).collect()
}

#[test]
fn a_prefix_changes_no_value_in_any_format() {
    let prefixes: [fn(usize) -> String; 9] = [
        |_| "[check gpu] ".into(),
        |_| " 0: ".into(),
        |_| "trainer-1  | ".into(),
        |_| "INFO:root:".into(),
        |_| "[1,0]<stdout>:".into(),
        |line| format!("[{:8.3}] ", line as f64 / 7.0),
        |_| "2025-03-03T08:00:00.1234567Z ".into(),
        |_| "2025-03-03 08:00:00,123 - monitor - INFO - ".into(),
        |line| format!("Mar  3 08:00:00 node3 gpu-log[{}]: ", 900 + line / 9),
    ];
    for (name, log) in FIXTURES {
        let values = |read: crate::Read| read.samples.iter().map(|s| (s.series, s.value)).collect::<Vec<_>>();
        let clean = values(read(log));
        for prefix in prefixes {
            let read = read_with(prefixed(log, prefix), |_| {})
                .unwrap_or_else(|error| panic!("{name}, {}: {error}", prefix(0)));
            assert_eq!(read.outcome.first_skipped, [], "{name}, {}", prefix(0));
            assert_eq!(values(read), clean, "{name}, {}", prefix(0));
        }
    }
}

#[test]
fn the_alternating_lines_of_two_tasks_are_two_hosts() {
    let table = FIXTURES.iter().find(|(name, _)| *name == "h100-table.txt").unwrap().1;
    let both = read(table.lines().map(|line| format!("0: {line}\n1: {line}\n")).collect::<String>());
    let alone = read(table).values(0, Metric::POWER);
    assert_eq!([both.values(0, Metric::POWER), both.values(1, Metric::POWER)], [alone.clone(), alone]);
    let hosts: Vec<_> = both.outcome.hosts.iter().map(|gpu| (gpu.gpu, &*gpu.host, gpu.index)).collect();
    assert_eq!((hosts, both.outcome.skipped), (vec![(0, "0", 0), (1, "1", 0)], 0));
}

#[test]
fn two_tasks_that_see_one_uuid_share_the_gpu() {
    let read =
        read("0: index, uuid, fan.speed\n1: index, uuid, fan.speed\n0: 0, GPU-a, 1\n1: 0, GPU-a, 2\n1: 1, GPU-b, 3\n");
    assert_eq!(read.rows(), [(0, 1), (0, 2), (1, 3)]);
}

#[test]
fn rows_with_no_header_may_have_a_prefix() {
    let read = read_with("a: 0, 40\nb: 0, 50\n", |options| options.columns = Some("index,fan.speed".into())).unwrap();
    assert_eq!(read.rows(), [(0, 40), (1, 50)]);
}

#[test]
fn a_date_at_the_end_of_a_torn_line_times_the_next_table() {
    let table = FIXTURES.iter().find(|(name, _)| *name == "h100-table.txt").unwrap().1;
    let torn = read(format!("| 30%  45C  P{table}"));
    assert_eq!((torn.samples, torn.outcome.skipped), (read(table).samples, 1));
}
