//! The 14 keys, in the old sensor's order and units.

use std::fmt::Write as _;

use gpulse_core::{Absence, Clock, Metric, MetricSet, Time};

use super::readings::Readings;
use crate::session::GpuState;

/// The daemon overruns its buffer on a field of 1,000 bytes, and a character takes up to four.
const LONGEST_FIELD: usize = 240;

/// What the keys are made from.
pub(crate) const METRICS: MetricSet = MetricSet::of(&[
    Metric::FAN,
    Metric::GRAPHICS_CLOCK,
    Metric::MEM_FREE,
    Metric::MEM_USED,
    Metric::MEM_RESERVED,
    Metric::MEM_TOTAL,
    Metric::GPU_UTIL,
    Metric::MEM_UTIL,
    Metric::ECC_CORRECTED,
    Metric::ECC_UNCORRECTED,
    Metric::TEMPERATURE,
]);

#[derive(Clone, Copy)]
enum Value {
    Name,
    BusId,
    Fan,
    MemoryWithReserve,
    Latest(Metric),
    PreviousHour(Metric),
}

/// Each key's name, its complex's type and relation, and its value.
const KEYS: [(&str, &str, &str, Value); 14] = [
    ("name", "STRING", "==", Value::Name),
    ("busId", "STRING", "==", Value::BusId),
    ("fanspeed", "INT", ">=", Value::Fan),
    ("clockspeed", "INT", "<=", Value::Latest(Metric::GRAPHICS_CLOCK)),
    ("memfree", "MEMORY", "<=", Value::Latest(Metric::MEM_FREE)),
    ("memused", "MEMORY", ">=", Value::MemoryWithReserve),
    ("memtotal", "MEMORY", "<=", Value::Latest(Metric::MEM_TOTAL)),
    ("utilgpu", "INT", ">=", Value::Latest(Metric::GPU_UTIL)),
    ("utilmem", "INT", ">=", Value::Latest(Metric::MEM_UTIL)),
    ("prevhrsbiteccerror", "INT", ">=", Value::PreviousHour(Metric::ECC_CORRECTED)),
    ("prevhrdbiteccerror", "INT", ">=", Value::PreviousHour(Metric::ECC_UNCORRECTED)),
    ("sbiteccerror", "INT", ">=", Value::Latest(Metric::ECC_CORRECTED)),
    ("dbiteccerror", "INT", ">=", Value::Latest(Metric::ECC_UNCORRECTED)),
    ("temperature", "INT", ">=", Value::Latest(Metric::TEMPERATURE)),
];

/// One whole report. The master deletes a key that is left out, so a GPU that does not answer attracts no jobs.
pub(super) fn report(host: &str, readings: &Readings, now: Clock) -> String {
    let mut text = String::from("begin\n");
    let host = field(host).replace([':', ' '], "");
    for gpu in readings.latest.whole_gpus().filter(|gpu| gpu.is_answering(now.time)) {
        for (key, _, _, value) in KEYS {
            if let Some(value) = value.of(gpu, readings, now) {
                writeln!(text, "{host}:gpu.{}.{key}:{value}", gpu.info.index).ok();
            }
        }
    }
    text + "end\n"
}

/// The rows that declare the keys of these GPUs, as `qconf -sc` prints them.
pub(super) fn complexes(gpus: impl IntoIterator<Item = u16>) -> String {
    let mut text = String::new();
    for index in gpus {
        for (key, kind, relation, _) in KEYS {
            let name = format!("gpu.{index}.{key}");
            let default = if kind == "STRING" { "NONE" } else { "0" };
            writeln!(text, "{name:25} {name:25} {kind:6} {relation} YES NO {default:4} 0").ok();
        }
    }
    text
}

impl Value {
    fn of(self, gpu: &GpuState, readings: &Readings, now: Clock) -> Option<String> {
        let text = |text: &str| Some(field(text)).filter(|text| !text.is_empty());
        let number = match self {
            Self::Name => return text(&readings.latest.model(gpu)),
            Self::BusId => return text(&gpu.info.bus_id),
            Self::Fan if gpu.values.absence(Metric::FAN) == Some(Absence::Unsupported) => 0,
            Self::Fan => whole(gpu, Metric::FAN, now.time)?,
            Self::MemoryWithReserve => {
                let reserve = whole(gpu, Metric::MEM_RESERVED, now.time).unwrap_or(0);
                whole(gpu, Metric::MEM_USED, now.time)?.saturating_add(reserve)
            }
            Self::Latest(metric) => whole(gpu, metric, now.time)?,
            Self::PreviousHour(metric) => {
                gpu.fresh(metric, now.time).and(readings.ecc.previous_hour(&gpu.info, metric, now))?
            }
        };
        Some(number.to_string())
    }
}

/// The latest value, rounded to a whole number of its unit.
fn whole(gpu: &GpuState, metric: Metric, now: Time) -> Option<i64> {
    Some(metric.info()?.unit.quantity(gpu.fresh(metric, now)?).round() as i64)
}

/// `text`, made fit for the protocol. `qconf -se` puts commas between values.
fn field(text: &str) -> String {
    text.trim().chars().filter(|&c| !c.is_control() && c != ',').take(LONGEST_FIELD).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_cannot_end_the_line_or_overrun_the_daemon() {
        assert_eq!(field("A100, 80GB\nend\r"), "A100 80GBend");
        assert!(field(&"\u{1f600}".repeat(5000)).len() < 1000);
    }
}
