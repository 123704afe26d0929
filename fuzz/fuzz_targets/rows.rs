//! `RowReader` gives the same however its input is split. Its own assertions check the short cut against the grammar.

#![no_main]

use gpulse_core::Unit;
use gpulse_parsers::rows::RowReader;

const HEADERS: &[&str] = &[
    "",
    "#Date Time gpu pid type sm fb ccpm command\n#YYYYMMDD HH:MM:SS Idx # C/G % MB MB name\n",
    "# gpu pwr gtemp jpg\n",
    "timestamp, index, name, pstate, power.draw [W], memory.used [MiB], clocks_event_reasons.gpu_idle\n",
    "gpu_uuid, pid, process_name, used_gpu_memory [MiB]\n",
    "time_us,gpu,power,pid,command\n",
];

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for header in HEADERS {
        let stream = [header.as_bytes(), body].concat();
        assert_eq!(read(&stream, usize::MAX), read(&stream, 1 + body.len() % 61), "the pieces made a difference");
    }
});

fn read(stream: &[u8], piece_len: usize) -> Vec<String> {
    let mut reader = RowReader::<200, 24>::new().with_metrics(&[("ccpm", Unit::Bytes), ("jpg", Unit::Percent)]);
    let mut lines = Vec::new();
    for piece in stream.chunks(piece_len) {
        reader.feed(piece, |row| {
            if let Ok(row) = row {
                let texts = [row.name, row.uuid, row.bus_id, row.command];
                assert!(!texts.concat().contains(|c: char| c.is_ascii_control() && c != '\t'), "{row:?}");
            }
            lines.push(format!("{:?}", row.map(|row| (row, row.time()))));
        });
    }
    lines.push(format!("{:?}", reader.finish()));
    lines
}
