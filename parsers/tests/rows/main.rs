//! Streams through [`RowReader`]. All but the snapshots, which need a file system, run as WASM too.

use gpulse_core::engine::OwnedEngine;
use gpulse_core::watch::Field;
use gpulse_core::{Meaning, Metric, Record, Unit};
use gpulse_parsers::log::{LogOptions, LogParser};
use gpulse_parsers::rows::{Row, RowReader};

macro_rules! fixtures {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../../tests/fixtures/logs/", $name)))),+] };
}

const FIXTURES: &[(&str, &str)] =
    fixtures!["h100-query-gpu.csv", "h100-compute-apps.csv", "h100-pmon.txt", "h100-dmon.txt"];

fn describe(row: Row<'_>) -> String {
    let numbers = [row.time().map(|time| time.as_us()), row.index.map(i64::from), row.pid.map(i64::from)];
    let texts = [row.name, row.uuid, row.bus_id, row.command].into_iter().filter(|text| !text.is_empty());
    let values = row.values.iter().map(|value| match value.value {
        Ok(number) => format!("{}={number}", value.metric),
        Err(absence) => format!("{}={}", value.metric, absence.name()),
    });
    let numbers = numbers.into_iter().flatten().map(|number| number.to_string());
    numbers.chain(texts.map(|text| format!("<{text}>"))).chain(values).collect::<Vec<_>>().join(" ")
}

/// A line for each row and each error.
fn read_with<const LINE: usize, const COLUMNS: usize>(
    mut reader: RowReader<LINE, COLUMNS>,
    stream: &[u8],
    piece_len: usize,
) -> Vec<String> {
    let mut lines = Vec::new();
    for piece in stream.chunks(piece_len) {
        reader.feed(piece, |row| lines.push(row.map_or_else(|error| error.to_string(), describe)));
    }
    lines.extend(reader.finish().err().map(|error| error.to_string()));
    lines
}

fn read(stream: impl AsRef<[u8]>) -> Vec<String> {
    read_with(<RowReader>::new(), stream.as_ref(), usize::MAX)
}

#[cfg(not(target_family = "wasm"))]
mod snapshots {
    #[test]
    fn each_format_gives_its_rows() {
        for (name, stream) in super::FIXTURES {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(*name, super::read(stream).join("\n"));
            });
        }
    }
}

#[test]
fn neither_the_pieces_nor_the_line_ends_make_a_difference() {
    for (name, stream) in FIXTURES {
        for end in ["\n", "\r\n", "\r", "\r\r\n"] {
            let other = format!("\u{feff}{}", stream.replace('\n', end));
            for piece_len in [1, 2, 7, 64, 1000] {
                assert_eq!(read_with(<RowReader>::new(), other.as_bytes(), piece_len), read(stream), "{name} {end:?}");
            }
        }
    }
}

#[test]
fn its_values_are_those_of_the_log_parser() {
    for (name, stream) in FIXTURES {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        <RowReader>::new().feed(stream.as_bytes(), |row| {
            let row = row.unwrap();
            let has_subject = |metric: Metric| row.pid.is_some() || !metric.info().unwrap().is_of_process();
            let values = row.values.iter().filter(|value| has_subject(value.metric));
            ours.extend(values.map(|value| (row.time(), row.pid, value.metric, value.meaning, value.value)));
        });
        let mut sink = |record: Record<'_>| match record {
            Record::Sample(s) if !s.series.metric.is_local() => {
                theirs.push((s.time, s.series.pid, s.series.metric, s.series.meaning, s.value));
            }
            _ => {}
        };
        let mut parser = LogParser::new(LogOptions::default());
        parser.feed(stream.as_bytes(), &mut sink).unwrap();
        parser.finish(&mut sink).unwrap();
        assert!(!ours.is_empty() && ours == theirs, "{name}");
    }
}

#[test]
fn every_row_goes_into_an_engine() {
    let mut engine = OwnedEngine::<_, 32>::new(|_: &[u8]| {});
    for (_, stream) in FIXTURES {
        <RowReader>::new().feed(stream.as_bytes(), |row| {
            let row = row.unwrap();
            engine.push_row(row.time().unwrap(), row).unwrap();
        });
    }
    let power = engine.accumulator(Field::new(0, Metric::POWER)).unwrap().gauge().unwrap();
    assert_eq!((power.count(), power.max()), (8, Some(598_000)));
}

#[test]
fn power_is_a_point_on_older_models() {
    let mut meanings = Vec::new();
    let stream = b"name, power.draw [W]\nNVIDIA A100-SXM4-80GB, 70 W\nNVIDIA H100 PCIe, 70 W\n";
    <RowReader>::new().feed(stream, |row| meanings.push(row.unwrap().values[0].meaning));
    assert_eq!(meanings, [Meaning::Point, Meaning::Mean]);
}

#[test]
fn a_header_may_repeat_or_change() {
    let stream = "name\nT4\nname\nA2\n# gpu pwr\n# Idx W\n0 7\n# gpu pwr\n# Idx W\n1 -\n#gpu, sm\n#Idx, %\n2, 5\n";
    assert_eq!(read(stream), ["<T4>", "<A2>", "0 power=7000", "1 power=not_available", "2 gpu_util=5000"]);
}

#[test]
fn a_command_keeps_its_spaces_and_commas() {
    let apps = read("pid, process_name, used_gpu_memory [MiB]\n7, /a b,c, 5, 1 MiB\n8, [Not Found], [N/A]\n");
    assert_eq!(apps, ["7 </a b,c, 5> process_mem_used=1048576", "8 <[Not Found]> process_mem_used=not_available"]);
    let pmon = read(b"# gpu pid type sm command\n0 7 C+G 1 my  job, 2 \n0 8 G 2\n0 9 M+C 3 h\xc3\xb6g\x1b\xc3\n");
    let util = "process_sm_util";
    assert_eq!(
        pmon,
        [format!("0 7 <my  job, 2> {util}=1000"), format!("0 8 {util}=2000"), format!("0 9 <hög??> {util}=3000")]
    );
}

#[test]
fn absent_values_keep_their_reasons() {
    let rows = read("fan.speed, power.draw\n[Not Supported], [GPU is lost]\n[Insufficient Permissions], 1.5 kW\n");
    assert_eq!(rows, ["fan=unsupported power=lost", "fan=no_permission power=1500000"]);
}

#[test]
fn the_callers_own_columns_are_read_in_the_callers_units() {
    let reader = <RowReader>::new().with_metrics(&[("bar1", Unit::Bytes), ("clocks.video", Unit::Megahertz)]);
    let stream = b"# gpu fb jpg bar1\n# Idx MB % MB\n0 0 5 2\nindex, clocks.video [GHz]\n0, 1.5\n";
    assert_eq!(read_with(reader, stream, 3), ["0 mem_used=0 metric_32768=2097152", "0 metric_32769=1500000"]);
}

#[test]
fn a_bad_line_is_named_and_costs_only_itself() {
    let stream = "hello\n0, 1\nindex, fan.speed\n0, 1, 2\n0, hot\nNo devices were found\n\n1, 2\n\
                  # gpu pid fb ccpm command\n0 7 0 python3\n0 7 1";
    let expected = [
        "line 1: not part of a GPU log",
        "line 2: a row with no header above it",
        "line 4: 3 cells for 2 columns",
        "line 5: cell 2 is not a number",
        "line 6: an error from nvidia-smi",
        "1 fan=2000",
        "line 10: cell 4 is not a number",
        "line 11: cut short",
    ];
    assert_eq!(read(stream), expected);
}

#[test]
fn each_capacity_is_reached_and_then_named() {
    let stream = b"index, fan.speed\n0,             1\n0,              2\n0, 3\nindex,pstate,fan\n0, P0, 4\n\
                   index, fan.speed\nindex, power.draw\n0, 5\n";
    let expected = [
        "0 fan=1000",
        "line 3 is longer than the reader's LINE, which is 16 bytes",
        "0 fan=3000",
        "line 5 has 3 columns, and the reader's COLUMNS is 2",
        "line 6: a row with no header above it",
        "line 8 is longer than the reader's LINE, which is 16 bytes",
        "line 9: a row with no header above it",
    ];
    assert_eq!(read_with(RowReader::<16, 2>::new(), stream, 5), expected);
}
