//! The flags of every command that samples.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::parse_period;
use crate::{Config, Error, Gpus, SourceKind};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Sampling")]
pub(super) struct SamplingArgs {
    /// Where to read: auto, nvml, smi, amd or replay:FILE
    #[arg(long, env = "GPULSE_SOURCE", default_value = "auto")]
    source: SourceKind,
    /// Which GPUs: indices or UUIDs, or all
    #[arg(long, value_name = "A,B")]
    gpus: Option<Gpus>,
    /// Which metrics, each with a period if you like; also the groups default, processes, gpm and all
    #[arg(long, value_name = "A,B@100ms", value_parser = metric_list)]
    metrics: Vec<String>,
    /// Poll at this fixed rate, down to 1ms, in place of the cheap default
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    interval: Option<Duration>,
    /// Read sysfs from here
    #[arg(long, env = "GPULSE_SYSFS", default_value = "/sys", value_name = "DIR")]
    sysfs: PathBuf,
}

impl SamplingArgs {
    /// What the flags ask for. `usual_gpus` applies when `--gpus` is not given.
    pub(super) fn config(&self, usual_gpus: Gpus) -> Config {
        let mut config = Config {
            source: self.source.clone(),
            gpus: self.gpus.clone().unwrap_or(usual_gpus),
            interval: self.interval,
            sysfs: self.sysfs.clone(),
            ..Config::default()
        };
        if self.names_metrics() {
            config.select_metrics(&self.metrics.join(",")).expect("`metric_list` has checked each list");
        }
        config
    }

    /// Whether `--metrics` was given.
    pub(super) fn names_metrics(&self) -> bool {
        !self.metrics.is_empty()
    }
}

fn metric_list(text: &str) -> Result<String, Error> {
    Config::default().select_metrics(text).map(|()| text.to_owned())
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use gpulse_core::Metric;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        sampling: SamplingArgs,
    }

    fn config(flags: &str) -> Result<Config, clap::Error> {
        Ok(Flags::try_parse_from(["gpulse"].into_iter().chain(flags.split(' ')))?.sampling.config(Gpus::All))
    }

    #[test]
    fn a_named_metric_follows_the_interval_and_a_group_keeps_its_floors() {
        let ms = |ms| Some(Duration::from_millis(ms));
        let metrics = config("--metrics power@100ms,energy,processes --interval 5ms").unwrap().metrics;
        assert_eq!(metrics[..3], [(Metric::POWER, ms(100)), (Metric::ENERGY, ms(5)), (Metric::PROCESS_MEM_USED, None)]);
    }

    #[test]
    fn a_period_given_for_one_metric_outlasts_a_group_named_later() {
        let metrics = config("--metrics gpu_util@2s,default").unwrap().metrics;
        assert_eq!(metrics[0], (Metric::GPU_UTIL, Some(Duration::from_secs(2))));
        assert_eq!(metrics.len(), Config::default().metrics.len());
    }

    #[test]
    fn wrong_flags_say_what_is_allowed() {
        let error = |flags| config(flags).unwrap_err().to_string();
        assert!(error("--metrics watts").contains("gpu_util, mem_util, power"));
        assert!(error("--interval 100us").contains("1ms"));
        assert!(error("--source cuda").contains("replay:FILE"));
    }
}
