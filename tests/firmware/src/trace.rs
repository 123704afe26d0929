//! What the two programs that are sized have in common: the world that they sample, and the results that they leave.
//!
//! `trace.bin` is little-endian numbers: a kind, a time and a value for each event, as they become known. Results go to
//! `results.bin` as doubles: the figures of each window of power, and then whatever the program adds.

use gpulse_core::engine::Window;
use gpulse_core::watch::Field;
use gpulse_core::{MILLISECOND, Metric, Reading, SECOND, Time};

use crate::HostFile;

/// The GPU that the trace is of.
pub const GPU_NAME: &str = "NVIDIA H100 80GB HBM3";
/// How late the trace's power comes.
pub const LATE_US: i64 = 100 * MILLISECOND;
/// How long a window is open.
pub const WINDOW_US: i64 = SECOND;
/// How often the other metrics are read.
pub const PERIOD_US: i64 = 200 * MILLISECOND;
/// What the trace holds.
pub const POWER: Field = Field::new(0, Metric::POWER);
/// The other metrics.
pub const POLLED: [Metric; 7] = [
    Metric::GPU_UTIL,
    Metric::MEM_UTIL,
    Metric::MEM_USED,
    Metric::TEMPERATURE,
    Metric::SM_CLOCK,
    Metric::MEM_CLOCK,
    Metric::ECC_CORRECTED,
];

/// The trace has only power, so each other metric reads as a thousand times its id.
pub fn read(field: Field) -> Reading {
    core::hint::black_box(Ok(1000 * i64::from(field.metric.id())))
}

/// One event of the trace.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A sample from the driver's buffer.
    Power(Reading),
    /// The phase of this index begins.
    Begin(u16),
    /// It ends.
    End(u16),
}

impl Event {
    /// The next event of `trace.bin`, and its time.
    pub fn next(trace: &mut HostFile) -> Option<(Time, Self)> {
        let [kind, time, value] = trace.read()?;
        let event = match kind {
            0 => Self::Power(core::hint::black_box(Ok(value))),
            1 => Self::Begin(value as u16),
            _ => Self::End(value as u16),
        };
        Some((Time::from_us(time), event))
    }
}

/// `results.bin`.
#[derive(Debug)]
pub struct Results(HostFile);

impl Results {
    /// Creates the file.
    pub fn create() -> Self {
        Self(HostFile::create(c"results.bin"))
    }

    /// Appends a number, or NaN.
    pub fn write(&mut self, number: impl Into<Option<f64>>) {
        self.0.write(&number.into().unwrap_or(f64::NAN).to_le_bytes());
    }

    /// Appends a window's count, coverage, greatest value and energy, if it is of power.
    pub fn write_window(&mut self, window: &Window) {
        if core::hint::black_box(window).field == POWER {
            self.write(window.count as f64);
            self.write(window.coverage());
            self.write(window.max.map(|max| max as f64));
            self.write(window.energy_j());
        }
    }
}
