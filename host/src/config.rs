//! What to sample.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use gpulse_core::{Metric, MetricInfo};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Visibility, quantity};

/// What to sample, and from where. Start from `default`, which is the tuned set of metrics from every GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// Where readings come from.
    pub source: SourceKind,
    /// Which GPUs.
    pub gpus: Gpus,
    /// Which metrics. One with a period is polled at that; one without is read in the cheapest way that loses nothing.
    pub metrics: Vec<(Metric, Option<Duration>)>,
    /// Polls the metrics that have no period at this rate, except that expensive and slow-moving ones keep their own.
    ///
    /// Power is drained from the driver's buffer too, where there is one, since energy is best taken from that.
    /// An interval of zero is refused.
    pub interval: Option<Duration>,
    /// Whether the present matters more than the history: utilisation is then polled, and not drained 10 s late.
    pub is_live: bool,
    /// Where sysfs is mounted.
    pub sysfs: PathBuf,
    /// Whether GPM is among the metrics although nobody asked for it.
    #[serde(default)]
    pub(crate) is_gpm_optional: bool,
    /// How often a screen shows the samples, if that is all that they are for. Nothing is read between its frames.
    #[serde(default)]
    pub(crate) frame_us: Option<i64>,
}

impl Default for Config {
    fn default() -> Self {
        let usual = Metric::table().filter(|(_, info)| !info.on_request);
        Self {
            source: SourceKind::Auto,
            gpus: Gpus::All,
            metrics: usual.map(|(metric, _)| (metric, None)).collect(),
            interval: None,
            is_live: false,
            sysfs: "/sys".into(),
            is_gpm_optional: false,
            frame_us: None,
        }
    }
}

impl Config {
    /// Sets the metrics from a list such as `power,gpu_util@100ms`, in which `default`, `processes`, `gpm` and `all`
    /// stand for groups.
    ///
    /// Set the interval first: a metric that is named by itself follows that, however expensive it is.
    pub fn select_metrics(&mut self, list: &str) -> Result<(), Error> {
        let mut chosen = BTreeMap::new();
        for item in list.split(',').map(str::trim) {
            let (name, period) = item.split_once('@').map_or((item, None), |(name, period)| (name, Some(period)));
            let metrics = metrics_named(name)?;
            let period = period.map(parse_period).transpose()?.or(self.interval.filter(|_| metrics.len() == 1));
            for metric in metrics {
                let earlier = chosen.entry(metric).or_insert(None);
                *earlier = period.or(*earlier);
            }
        }
        self.metrics = chosen.into_iter().collect();
        Ok(())
    }

    /// Adds GPM's metrics, for as long as they do no harm.
    pub(crate) fn with_optional_gpm(mut self) -> Self {
        self.metrics.extend(Metric::table().filter(|(_, info)| info.on_request).map(|(metric, _)| (metric, None)));
        Self { is_gpm_optional: true, ..self }
    }

    /// Takes optional GPM out again, for a GPU that has hung or crashed: GPM may have been the cause.
    pub(crate) fn drop_optional_gpm(&mut self) {
        if self.is_gpm_optional {
            self.metrics.retain(|(metric, _)| metric.info().is_none_or(|info| !info.on_request));
        }
    }

    /// A period that nobody chose, rounded up to whole frames if there is a screen.
    pub(crate) fn in_frames(&self, period_us: i64) -> i64 {
        self.frame_us.map_or(period_us, |frame_us| (period_us + frame_us - 1) / frame_us * frame_us)
    }

    /// Refuses what no sampler can follow.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.metrics.iter().map(|&(_, period)| period).chain([self.interval]).try_for_each(check_period)
    }
}

/// Refuses a period of zero, which would have a sampler spin. Time is counted in whole microseconds.
pub(crate) fn check_period(period: Option<Duration>) -> Result<(), Error> {
    if period.is_some_and(|period| period.as_micros() == 0) {
        let remedy = "give a longer interval or period, or none for the default";
        return Err(Error::new(ErrorKind::InvalidRequest, "a period must be more than zero", remedy));
    }
    Ok(())
}

fn metrics_named(name: &str) -> Result<Vec<Metric>, Error> {
    let is_meant = |info: &MetricInfo| match name {
        "all" => true,
        "default" => !info.on_request,
        "gpm" => info.on_request,
        "processes" => info.is_of_process(),
        // Only a process has `sm_util`, so its short name is no one else's.
        _ => info.name == name || (info.short_name() == name && Metric::from_name(name).is_none()),
    };
    let metrics: Vec<_> = Metric::table().filter(|(_, info)| is_meant(info)).map(|(metric, _)| metric).collect();
    if metrics.is_empty() {
        let names: Vec<_> = Metric::table().map(|(_, info)| info.name).collect();
        let remedy = format!("the metrics are {}", names.join(", "));
        return Err(Error::new(ErrorKind::InvalidRequest, format!("there is no metric '{name}'"), remedy));
    }
    Ok(metrics)
}

pub(crate) fn parse_period(text: &str) -> Result<Duration, Error> {
    let refusal = |remedy| Error::new(ErrorKind::InvalidRequest, format!("'{text}' is not a period"), remedy);
    let period = quantity::duration(text).map_err(refusal)?;
    if period < Duration::from_millis(1) { Err(refusal("the shortest is 1ms".into())) } else { Ok(period) }
}

/// Where readings come from. It parses from `auto`, `nvml`, `smi`, `amd` and `replay:FILE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SourceKind {
    /// NVML, or `nvidia-smi` where that will not load, together with AMD cards. Never a replay.
    Auto,
    /// NVIDIA's management library.
    Nvml,
    /// Long-lived `nvidia-smi` children.
    Smi,
    /// The amdgpu driver's files.
    Amd,
    /// A recording or a log, played at its own pace and marked as a replay.
    Replay(PathBuf),
}

impl FromStr for SourceKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(match (text, text.strip_prefix("replay:")) {
            ("auto", _) => Self::Auto,
            ("nvml", _) => Self::Nvml,
            ("smi", _) => Self::Smi,
            ("amd", _) => Self::Amd,
            (_, Some(path)) if !path.is_empty() => Self::Replay(path.into()),
            _ => {
                let remedy = "the sources are auto, nvml, smi, amd and replay:FILE";
                return Err(Error::new(ErrorKind::InvalidRequest, format!("there is no source '{text}'"), remedy));
            }
        })
    }
}

/// Which GPUs to sample. A GPU brings its partitions along, and a partition its GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Gpus {
    /// Every one that can be seen.
    All,
    /// Those that a job with these variables could use.
    Visible(Visibility),
    /// These, each an index or the start of a UUID.
    Listed(Vec<String>),
}

/// Reads `all`, or indices and UUIDs with commas between them.
impl FromStr for Gpus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let names: Vec<String> = text.split(',').map(|name| name.trim().to_owned()).collect();
        if names.iter().any(String::is_empty) {
            let remedy = "give all, or indices or UUIDs with commas between them";
            return Err(Error::new(ErrorKind::InvalidRequest, format!("'{text}' is not a list of GPUs"), remedy));
        }
        Ok(if names == ["all"] { Self::All } else { Self::Listed(names) })
    }
}
