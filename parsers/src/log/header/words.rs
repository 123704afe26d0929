//! What a script means by a column's name, going by its words and its unit: `vram_used_mb`, `GPU Load [%]`.
//!
//! Every word must be known. So `cpu_power` and `power_p95` are not understood, rather than taken for the GPU's power.

use alloc::vec::Vec;

use gpulse_core::{Metric, Unit};

use crate::line::{Field, Measure, usual_meaning};

/// Words that mean the same, under the first of them.
const SYNONYMS: &[&[&str]] = &[
    &["gpu", "nvidia", "nvml", "cuda", "card", "device"],
    &["util", "utilization", "utilisation", "load", "busy"],
    &["usage", "use"],
    &["used", "draw", "consumption", "consumed"],
    &["mem", "memory"],
    &["vram", "fb", "vmem"],
    &["total", "capacity"],
    &["max", "maximum"],
    &["limit", "cap"],
    &["free", "available"],
    &["power", "pwr", "wattage"],
    &["temp", "temperature"],
    &["clock", "clocks", "clk", "freq", "frequency"],
    &["graphics", "gr", "gfx", "core"],
    &["sm"],
    &["fan"],
    &["speed"],
    &["enc", "encoder", "encode"],
    &["dec", "decoder", "decode"],
    &["mean", "avg", "average"],
    &["time", "timestamp", "ts", "t", "date", "datetime", "unix", "utc", "iso", "wall", "local"],
    &["elapsed", "relative", "rel", "runtime", "since", "start"],
    &["id", "index", "idx", "no", "number"],
    &["name", "model"],
    &["uuid"],
    &["host", "hostname", "node", "nodename", "machine", "server", "computer", "ip"],
];
/// Words that add nothing.
const FILLERS: &[&str] = &["current", "instant", "value", "in", "of", "rate", "smi", "sample"];

/// The words of a metric's name, in alphabetical order and without `gpu`, and any unit that the name must state.
const METRICS: &[(&[&str], Metric, Option<Unit>)] = &[
    (&["util", "usage", "graphics util", "graphics usage", "sm util"], Metric::GPU_UTIL, None),
    (&["", "graphics"], Metric::GPU_UTIL, Some(Unit::Percent)),
    (&["mem util"], Metric::MEM_UTIL, None),
    (&["enc util", "enc usage"], Metric::ENC_UTIL, None),
    (&["dec util", "dec usage"], Metric::DEC_UTIL, None),
    (&["mem used", "used vram"], Metric::MEM_USED, None),
    // With no unit, these are as often a percentage.
    (&["mem", "vram", "mem usage", "usage vram", "mem util"], Metric::MEM_USED, Some(Unit::Bytes)),
    (&["mem total", "total vram", "max mem"], Metric::MEM_TOTAL, None),
    (&["free mem", "free vram"], Metric::MEM_FREE, None),
    (&["power", "power used", "power usage"], Metric::POWER, None),
    (&[""], Metric::POWER, Some(Unit::Watts)),
    (&["limit power", "max power"], Metric::POWER_LIMIT, None),
    (&["temp", "graphics temp"], Metric::TEMPERATURE, None),
    (&[""], Metric::TEMPERATURE, Some(Unit::Celsius)),
    (&["mem temp", "temp vram"], Metric::MEM_TEMPERATURE, None),
    (&["clock graphics", "clock"], Metric::GRAPHICS_CLOCK, None),
    (&["clock sm"], Metric::SM_CLOCK, None),
    (&["sm"], Metric::SM_CLOCK, Some(Unit::Megahertz)),
    (&["clock mem", "clock vram"], Metric::MEM_CLOCK, None),
    (&["fan", "fan speed"], Metric::FAN, None),
];

/// Units of time, in nanoseconds.
const TIME_UNITS: &[(&[&str], i64)] = &[
    (&["ns"], 1),
    (&["us", "µs"], 1000),
    (&["ms", "msec", "millis", "milliseconds"], 1_000_000),
    (&["s", "sec", "secs", "second", "seconds"], SECOND_NS),
    (&["min", "mins", "minute", "minutes"], 60 * SECOND_NS),
    (&["h", "hour", "hours"], 3600 * SECOND_NS),
];
const SECOND_NS: i64 = 1_000_000_000;

/// The parts of a name.
#[derive(Debug, Default)]
pub(super) struct Words {
    /// Each known word but `gpu` and `mean`, as the first of its synonyms, in alphabetical order.
    known: Vec<&'static str>,
    has_unknown: bool,
    pub(super) names_gpu: bool,
    is_mean: bool,
    /// Whether `max` comes first. Then it is a peak, as in `max_power`, and not a limit.
    is_peak: bool,
    /// The 1 of `gpu1_power` or `power_1`.
    pub(super) gpu: Option<u16>,
    pub(super) measure: Option<Measure>,
    time_unit_ns: Option<i64>,
}

impl Words {
    pub(super) fn of(name: &str) -> Self {
        let mut words = Self::default();
        let parts = split(name.trim_start_matches("DCGM_FI_DEV_"));
        for (position, &part) in parts.iter().enumerate() {
            let follows_gpu = || position > 0 && synonym(parts[position - 1]) == Some("gpu");
            let is_suffix =
                || position + 1 == parts.len() && name.strip_suffix(part).is_some_and(|stem| stem.ends_with('_'));
            match part.parse() {
                Ok(index) if words.gpu.is_none() && (follows_gpu() || is_suffix() && index < 16) => {
                    words.gpu = Some(index)
                }
                _ => words.add(part),
            }
        }
        words.has_unknown |= name.contains(|c: char| !c.is_alphanumeric() && !" _-./:#()[]%°℃".contains(c));
        words.known.sort_unstable();
        words.known.dedup();
        words
    }

    fn add(&mut self, word: &str) {
        match synonym(word) {
            Some("gpu") => self.names_gpu = true,
            Some("mean") => self.is_mean = true,
            Some(word) => {
                self.is_peak |= word == "max" && self.known.is_empty();
                self.names_gpu |= word == "vram";
                self.known.push(word);
            }
            None => self.add_unit(word),
        }
    }

    fn add_unit(&mut self, word: &str) {
        if let Some(&(_, ns)) = TIME_UNITS.iter().find(|(names, _)| is_among(word, names)) {
            self.time_unit_ns = Some(ns);
        } else if let Some(measure) = measure(word).filter(|&new| self.measure.is_none_or(|known| known == new)) {
            self.measure = Some(measure);
        } else {
            self.has_unknown = self.has_unknown || !is_among(word, FILLERS);
        }
    }

    /// What the column holds; `None` if the name is not understood.
    pub(super) fn field(&self) -> Option<Field> {
        if self.has_unknown || self.is_peak {
            return None;
        }
        let key = self.known.join(" ");
        if self.time_unit_ns.is_some() || self.known.iter().any(|word| matches!(*word, "time" | "elapsed")) {
            return self.time_field(&key);
        }
        self.metric_field(&key).or_else(|| self.identity_field(&key))
    }

    fn time_field(&self, key: &str) -> Option<Field> {
        // `gpu_time_ms` is how long something took.
        let is_time = !self.names_gpu && !self.is_mean && self.measure.is_none() && self.gpu.is_none();
        match (key, self.time_unit_ns) {
            _ if !is_time => None,
            ("time", None) => Some(Field::Time),
            ("time" | "elapsed" | "elapsed time", ns) => Some(Field::Elapsed(ns.unwrap_or(SECOND_NS))),
            ("", Some(SECOND_NS)) => Some(Field::Elapsed(SECOND_NS)),
            _ => None,
        }
    }

    fn metric_field(&self, key: &str) -> Option<Field> {
        let stated = self.measure.map(Measure::unit);
        let &(_, metric, _) = METRICS.iter().find(|(keys, metric, needed)| {
            let unit = metric.info().map(|info| info.unit);
            keys.contains(&key) && if needed.is_some() { stated == *needed } else { stated.is_none() || stated == unit }
        })?;
        // Words that say this little may be of any part of the machine.
        let is_vague = matches!(key, "usage" | "clock" | "mem") || key.is_empty() && metric != Metric::POWER;
        let is_of_fan = metric == Metric::FAN && self.gpu.is_some() && !self.names_gpu;
        let rank = 2 * u8::from(!self.names_gpu) + u8::from(self.is_mean);
        ((self.names_gpu || !is_vague) && !is_of_fan).then_some(Field::Metric {
            metric,
            meaning: usual_meaning(metric),
            rank,
        })
    }

    fn identity_field(&self, key: &str) -> Option<Field> {
        match (key, self.names_gpu) {
            _ if self.measure.is_some() || self.gpu.is_some() || self.is_mean => None,
            ("" | "id", true) => Some(Field::Device),
            ("name", true) => Some(Field::Name),
            ("uuid", _) => Some(Field::Uuid),
            ("host" | "host name" | "host id", false) => Some(Field::Host),
            _ => None,
        }
    }
}

fn is_among(word: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(word))
}

fn synonym(word: &str) -> Option<&'static str> {
    SYNONYMS.iter().find(|synonyms| is_among(word, synonyms)).map(|synonyms| synonyms[0])
}

fn measure(word: &str) -> Option<Measure> {
    Measure::parse(word).filter(|measure| measure.unit() != Unit::Number)
}

/// Splits at punctuation, around digits and `%`, and between the words of `memoryUsedMiB` or `GPULoad`.
fn split(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for mut rest in name.split(|c: char| !c.is_alphanumeric() && !"%°℃".contains(c)) {
        while !rest.is_empty() {
            let length = first_word_length(rest);
            let length = if length < rest.len() && measure(rest).is_some() { rest.len() } else { length };
            parts.push(&rest[..length]);
            rest = &rest[length..];
        }
    }
    parts
}

fn first_word_length(text: &str) -> usize {
    let later = || text.char_indices().skip(1);
    let following = later().skip(1).map(|(_, next)| next.is_lowercase()).chain([false]);
    let mut triples = text.chars().zip(later()).zip(following);
    let boundary = triples.find(|&((before, (_, this)), is_before_lower)| {
        let begins_word = this.is_uppercase() && (before.is_lowercase() || is_before_lower);
        begins_word || before.is_ascii_digit() != this.is_ascii_digit() || before == '%' || this == '%' || this == '°'
    });
    boundary.map_or(text.len(), |((_, (position, _)), _)| position)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str) -> Option<(Metric, Option<&'static str>, Option<u16>)> {
        let words = Words::of(name);
        let Field::Metric { metric, .. } = words.field()? else { return None };
        Some((metric, words.measure.and_then(Measure::symbol), words.gpu))
    }

    #[test]
    fn a_name_goes_by_its_words_its_unit_and_its_gpu() {
        for (name, expected) in [
            ("GPU_Usage", (Metric::GPU_UTIL, None, None)),
            ("GPULoad%", (Metric::GPU_UTIL, Some("%"), None)),
            ("GPU (%)", (Metric::GPU_UTIL, Some("%"), None)),
            ("memoryUsedMiB", (Metric::MEM_USED, Some("MiB"), None)),
            ("GPU 2 Memory [GB]", (Metric::MEM_USED, Some("GiB"), Some(2))),
            ("gpu0_power_mW", (Metric::POWER, Some("mW"), Some(0))),
            ("DCGM_FI_DEV_FB_USED", (Metric::MEM_USED, None, None)),
            ("temp_3", (Metric::TEMPERATURE, None, Some(3))),
            ("Power Max", (Metric::POWER_LIMIT, None, None)),
        ] {
            assert_eq!(read(name), Some(expected), "{name}");
        }
    }

    #[test]
    fn a_name_that_may_mean_something_else_is_not_understood() {
        let names = ["cpu_power", "total_power", "max_power", "gpu_memory", "Memory Used %", "power [kWh]", "Temp (F)"];
        for name in names.into_iter().chain(["power_min", "gpu_time_ms", "fan_2", "power=5", "Power: 5 W", "util_95"]) {
            assert_eq!(Words::of(name).field(), None, "{name}");
        }
    }
}
