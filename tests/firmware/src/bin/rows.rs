//! Text in, frames out: `nvidia-smi`'s output comes from `serial.txt` a few bytes at a time, as from a serial line.

#![no_std]
#![no_main]

use gpulse_core::engine::OwnedEngine;
use gpulse_core::{Time, Unit};
use gpulse_firmware::trace::Results;
use gpulse_firmware::{HostFile, exit, peak_stack};
use gpulse_parsers::rows::RowReader;

/// The columns of pmon and of the query that gpulse has no metric for.
const OWN_METRICS: &[(&str, Unit)] = &[("ccpm", Unit::Bytes), ("power.draw.instant", Unit::Watts)];

/// nom keeps panic paths that no input reaches, so this program alone allows them.
#[unsafe(no_mangle)]
extern "C" fn a_panic_path_remains() -> ! {
    exit(false)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> bool {
    let mut reader = RowReader::<384, 16>::new().with_metrics(OWN_METRICS);
    let mut engine = OwnedEngine::<_, 12, 1, (), 256, 0>::new(HostFile::create(c"frames.gpulse"));
    engine.setup_mut().metrics = OWN_METRICS;

    let (mut serial, mut buffer) = (HostFile::open(c"serial.txt"), [0; 16]);
    let (mut now, mut is_sound) = (Time::ZERO, true);
    while let bytes @ [_, ..] = serial.read_some(&mut buffer) {
        reader.feed(bytes, |row| {
            is_sound &= row.is_ok_and(|row| {
                now = row.time().unwrap_or(now);
                engine.push_row(now, row).is_ok()
            });
        });
    }
    is_sound &= reader.finish().is_ok() && engine.finish(now).is_ok();
    Results::create().write(peak_stack() as f64);
    is_sound
}
