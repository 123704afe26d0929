//! What a report says of a series.

use gpulse_core::Unit;
use serde::{Serialize, Serializer};

pub(crate) const CHART_STEPS: usize = 36;

/// The mean of a metric in each of [`CHART_STEPS`] equal steps over the whole report; empty if it has no values over time.
pub(crate) type Chart = Vec<Option<f32>>;

/// The statistics of one series.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How many samples had a value.
    pub count: u64,
    /// The least value.
    #[serde(serialize_with = "whole_if_possible")]
    pub min: Option<f64>,
    /// The mean, weighted by time where there are times.
    pub mean: Option<f64>,
    /// The greatest value.
    #[serde(serialize_with = "whole_if_possible")]
    pub max: Option<f64>,
    /// The median of the samples. Processes and counters have none.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    /// Their 95th percentile.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub p95: Option<f64>,
    /// For a counter, how far it rose.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub increase: Option<f64>,
    /// The time for which it was known, which is what `mean` is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covered_s: Option<f64>,
    /// If there is no value at all, the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'static str>,
    #[serde(skip)]
    pub(crate) unit: Option<Unit>,
    #[serde(skip)]
    pub(crate) implausible: Option<Implausible>,
}

/// The values of a series that cannot be true.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Implausible {
    pub(crate) samples: u64,
    pub(crate) worst: f64,
    /// The unit in which they could be true.
    pub(crate) likely_unit: Option<&'static str>,
}

/// Bytes and counts stay integers in JSON.
fn whole_if_possible<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value as i64 as f64 == value => serializer.serialize_i64(value as i64),
        other => other.serialize(serializer),
    }
}

/// Statistics by the name of their metric.
pub type Metrics = Named<Stats>;

/// Values by name, in a fixed order. In JSON, an object.
#[derive(Clone, Debug, Default)]
pub struct Named<T>(pub(crate) Vec<(String, T)>);

impl<T> Named<T> {
    /// The value with this name.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find_map(|(known, value)| (known == name).then_some(value))
    }

    /// Each name and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl Metrics {
    pub(crate) fn mean(&self, name: &str) -> Option<f64> {
        self.get(name)?.mean
    }

    pub(crate) fn max(&self, name: &str) -> Option<f64> {
        self.get(name)?.max
    }
}

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
