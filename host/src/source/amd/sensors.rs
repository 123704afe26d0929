//! The text files of sysfs and hwmon, whose units the driver keeps the same on every chip.

use std::path::{Path, PathBuf};

use gpulse_core::{Absence, Meaning, Metric, Reading};

use super::attribute::{Attribute, BUSY, numbered, text};

/// 100 %, in a sample's steps.
pub(super) const FULL: i64 = 100_000;

/// The sensors of one card.
pub(super) struct Sensors(Vec<Sensor>);

impl Sensors {
    pub(super) fn open(device: &Path, is_mi200: bool) -> Self {
        use Meaning::{Mean, Point};
        let hwmon = Hwmon::of(device);
        let own = |name| Some(device.join(name));
        // A starred level can be far from the measured clock, so it stands in only where no clock is measured.
        let has_clocks = hwmon.channel("freq", "sclk", Some(1)).is_some_and(|path| path.exists());
        let level = |name| own(name).filter(|_| !has_clocks);
        let clock = |label, channel, levels| {
            [(hwmon.channel("freq", label, Some(channel)), Format::Hertz, Point), (level(levels), Format::Level, Point)]
        };
        let temperature = |label, channel| (hwmon.channel("temp", label, channel), Format::Millidegrees, Point);
        let power = if is_mi200 { Format::PackageMicrowatts } else { Format::Microwatts };
        let full_duty = hwmon.file("pwm1_max").and_then(|path| text(&path)?.parse().ok()).unwrap_or(255);
        Self(vec![
            Sensor::new(Metric::GPU_UTIL, [(own("gpu_busy_percent"), Format::Percent, Mean)]),
            Sensor::new(Metric::MEM_UTIL, [(own("mem_busy_percent"), Format::Percent, Mean)]),
            Sensor::new(Metric::MEM_USED, [(own("mem_info_vram_used"), Format::Bytes, Point)]),
            Sensor::new(Metric::MEM_TOTAL, [(own("mem_info_vram_total"), Format::Bytes, Point)]),
            Sensor::new(
                Metric::POWER,
                [(hwmon.file("power1_average"), power, Mean), (hwmon.file("power1_input"), power, Point)],
            ),
            Sensor::new(Metric::POWER_LIMIT, [(hwmon.file("power1_cap"), power, Point)]),
            Sensor::new(Metric::TEMPERATURE, [temperature("edge", Some(1)), temperature("junction", None)]),
            Sensor::new(Metric::MEM_TEMPERATURE, [temperature("mem", None)]),
            Sensor::new(Metric::GRAPHICS_CLOCK, clock("sclk", 1, "pp_dpm_sclk")),
            Sensor::new(Metric::MEM_CLOCK, clock("mclk", 2, "pp_dpm_mclk")),
            Sensor::new(Metric::MAX_GRAPHICS_CLOCK, [(own("pp_dpm_sclk"), Format::TopLevel, Point)]),
            Sensor::new(Metric::MAX_MEM_CLOCK, [(own("pp_dpm_mclk"), Format::TopLevel, Point)]),
            Sensor::new(Metric::FAN, [(hwmon.file("pwm1"), Format::Duty { full: full_duty }, Point)]),
        ])
    }

    /// Begins a new round of reads. Within one, metrics that share a file share one reading of it.
    pub(super) fn forget_readings(&mut self) {
        self.0.iter_mut().for_each(|sensor| sensor.reading = None);
    }

    pub(super) fn read(&mut self, metric: Metric, awake: Result<(), Absence>) -> (Meaning, Reading) {
        match metric {
            // The compute units run on the graphics clock.
            Metric::SM_CLOCK => self.read(Metric::GRAPHICS_CLOCK, awake),
            Metric::MAX_SM_CLOCK => self.read(Metric::MAX_GRAPHICS_CLOCK, awake),
            Metric::MEM_FREE => {
                let [total, used] = [Metric::MEM_TOTAL, Metric::MEM_USED].map(|metric| self.read(metric, awake).1);
                let free = total.and_then(|total| Ok(total - used?));
                (Meaning::Point, free.and_then(|free| if free < 0 { Err(Absence::Failed) } else { Ok(free) }))
            }
            _ => match self.0.iter_mut().find(|sensor| sensor.metric == metric) {
                Some(sensor) => sensor.read(awake),
                None => (Meaning::Point, Err(Absence::Unsupported)),
            },
        }
    }
}

/// A card's `hwmon/hwmonN` folder, if it has one.
struct Hwmon(Option<PathBuf>);

impl Hwmon {
    fn of(device: &Path) -> Self {
        let folders = numbered(&device.join("hwmon"), "hwmon", "").unwrap_or_default();
        let is_ours = |folder: &PathBuf| text(&folder.join("name")).is_none_or(|name| name == "amdgpu");
        Self(folders.into_iter().map(|(_, folder)| folder).find(is_ours))
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(name))
    }

    /// The input with this label. Old kernels have no labels, and keep it on the channel `unlabelled`.
    fn channel(&self, kind: &str, label: &str, unlabelled: Option<u32>) -> Option<PathBuf> {
        let labels = numbered(self.0.as_ref()?, kind, "_label").ok()?;
        let labelled = labels.iter().find(|(_, path)| text(path).is_some_and(|text| text == label));
        let channel = labelled.map(|&(channel, _)| channel).or(unlabelled.filter(|_| labels.is_empty()))?;
        self.file(&format!("{kind}{channel}_input"))
    }
}

/// The files that may give one metric, best first. The first to give a value is used from then on.
struct Sensor {
    metric: Metric,
    inputs: Vec<Input>,
    /// Why there are no inputs, if there are none.
    absence: Absence,
    reading: Option<Reading>,
}

struct Input {
    file: Attribute,
    format: Format,
    meaning: Meaning,
}

impl Sensor {
    fn new<const N: usize>(metric: Metric, candidates: [(Option<PathBuf>, Format, Meaning); N]) -> Self {
        let mut sensor = Self { metric, inputs: Vec::new(), absence: Absence::Unsupported, reading: None };
        for (path, format, meaning) in candidates {
            match path.as_deref().map(Attribute::open) {
                Some(Ok(file)) => sensor.inputs.push(Input { file, format, meaning }),
                Some(Err(Absence::Unsupported)) | None => {}
                Some(Err(reason)) => sensor.absence = reason,
            }
        }
        sensor
    }

    fn read(&mut self, awake: Result<(), Absence>) -> (Meaning, Reading) {
        let reading = self.reading.unwrap_or_else(|| self.try_inputs(awake));
        self.reading = Some(reading);
        (self.inputs.first().map_or(Meaning::Point, |input| input.meaning), reading)
    }

    fn try_inputs(&mut self, awake: Result<(), Absence>) -> Reading {
        let mut reason = self.absence;
        for (index, input) in self.inputs.iter().enumerate() {
            awake?;
            match input.file.parse(|text| input.format.value(text)) {
                Ok(0) if input.format == Format::PackageMicrowatts => reason = Absence::Unsupported,
                Ok(value) => {
                    self.inputs.swap(0, index);
                    self.inputs.truncate(1);
                    return Ok(value);
                }
                Err(BUSY) => return Err(BUSY),
                Err(failure) => reason = failure,
            }
        }
        Err(reason)
    }
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Percent,
    Bytes,
    Microwatts,
    /// An MI250 gives the power of its package on one die, and 0 on the other.
    PackageMicrowatts,
    Millidegrees,
    Hertz,
    /// A fan's duty, from 0 to `full`.
    Duty {
        full: u32,
    },
    /// The starred one of lines such as `1: 600Mhz *`.
    Level,
    /// The fastest of those lines.
    TopLevel,
}

impl Format {
    /// The value in a sample's steps; `None` if the text is malformed, or the value cannot be true.
    fn value(self, text: &str) -> Option<i64> {
        let natural = || text.parse::<i64>().ok().filter(|&number| number >= 0);
        match self {
            Self::Percent => natural()?.checked_mul(1000).filter(|&share| share <= FULL),
            Self::Bytes => natural(),
            Self::Microwatts | Self::PackageMicrowatts | Self::Hertz => rounded_quotient(natural()?, 1000),
            Self::Millidegrees => text.parse().ok().filter(|value| (-273_000..500_000).contains(value)),
            Self::Duty { full } => rounded_quotient(natural()?.checked_mul(FULL)?, full.into()),
            Self::Level => text.lines().find(|line| line.contains('*')).and_then(level_khz),
            Self::TopLevel => text.lines().filter_map(level_khz).max().filter(|&khz| khz > 0),
        }
    }
}

fn rounded_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    dividend.checked_add(divisor / 2)?.checked_div(divisor)
}

fn level_khz(line: &str) -> Option<i64> {
    let (megahertz, _) = line.split_once(':')?.1.split_once(['M', 'm'])?;
    Some(i64::from(megahertz.trim().parse::<u32>().ok()?) * 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_a_sample_or_nothing() {
        let levels = "S: 19Mhz\n0: 500Mhz \n1: 77MHz *\n2: 2254Mhz";
        for (format, text, expected) in [
            (Format::Percent, "100", Some(FULL)),
            (Format::Percent, "65535", None),
            (Format::Percent, "", None),
            (Format::Bytes, "-1", None),
            (Format::Microwatts, "41045500", Some(41_046)),
            (Format::Microwatts, "9223372036854775807", None),
            (Format::Millidegrees, "-5000", Some(-5000)),
            (Format::Millidegrees, "511000", None),
            (Format::Hertz, "0", Some(0)),
            (Format::Duty { full: 255 }, "89", Some(34_902)),
            (Format::Duty { full: 0 }, "89", None),
            (Format::Level, levels, Some(77_000)),
            (Format::Level, "S: 19Mhz *\n0: 500Mhz", Some(19_000)),
            (Format::Level, "0: 500Mhz", None),
            (Format::TopLevel, "0: 0Mhz *", None),
            (Format::TopLevel, levels, Some(2_254_000)),
        ] {
            assert_eq!(format.value(text), expected, "{format:?} of {text:?}");
        }
    }
}
