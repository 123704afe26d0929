//! What the meters found of the sensors that have not been measured, in words.

use std::collections::BTreeMap;

use gpulse_core::Meaning;
use gpulse_core::phase::{Filter, Response};

use super::gpu::GpuMeter;

const UNCHECKED: &str = "Only the buffer of the H100 and H200 has been checked on real hardware.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Buffer,
    Polled,
    Averaged,
}

/// For each source of power, the response that was found on the first GPU whose run could tell it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sensors(BTreeMap<Source, Option<Response>>);

impl Sensors {
    pub(super) fn of(meters: &[&mut GpuMeter]) -> Self {
        let mut sensors = Self::default();
        for gpu in meters.iter().filter(|gpu| gpu.sensor().is_some_and(|sensor| !sensor.is_measured())) {
            let source = match gpu.meaning {
                Some(Meaning::Filtered) => Source::Buffer,
                Some(Meaning::Point) => Source::Polled,
                _ => Source::Averaged,
            };
            sensors.add(source, gpu.meter.response());
        }
        sensors
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(source, response)| self.add(source, response));
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let found = self.0.iter().map(|(source, response)| {
            let subject = match source {
                Source::Buffer => "This GPU's sensor is not known",
                Source::Polled => "Power was polled, not read from the driver's buffer",
                Source::Averaged => "Power was polled, and may be a mean over a second",
            };
            match response {
                Some(response) => format!("{subject}. In this run it acts like {}.", describe(*response)),
                None => format!("{subject}. This run does not tell how it responds, and the bounds allow for that."),
            }
        });
        found.chain((!self.0.is_empty()).then(|| UNCHECKED.to_owned()))
    }

    fn add(&mut self, source: Source, response: Option<Response>) {
        let known = self.0.entry(source).or_default();
        *known = known.or(response);
    }
}

fn describe(response: Response) -> String {
    let ms = |us: i32| (us.max(0) + 500) / 1000;
    let filter = if response.filter == Filter::LowPass { "a low-pass filter of" } else { "a mean over" };
    format!("{filter} {} ms, with a delay of {} ms", ms(response.width_us), ms(response.delay_us))
}
