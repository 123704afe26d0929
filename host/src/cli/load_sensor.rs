//! `gpulse load-sensor`.

use std::time::Duration;

use super::sampling::SamplingArgs;
use crate::compat::load_sensor::{self, Task};
use crate::sampler::Provenance;
use crate::{Config, Gpus, WorkerCommand};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Print one report and exit
    #[arg(long)]
    once: bool,
    /// Print the rows for `qconf -Mc`: for this many GPUs, or else for those that are here
    #[arg(long, conflicts_with = "once", value_name = "GPUS", value_parser = clap::value_parser!(u16).range(1..=100))]
    complexes: Option<Option<u16>>,
    /// The execution host's name, as the master knows it [default: $HOST, or else the machine's name]
    #[arg(long, env = "GPULSE_HOST", value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

impl Args {
    fn config(&self) -> Config {
        let mut config = Config { is_live: true, ..self.sampling.config(Gpus::All) };
        if !self.sampling.names_metrics() {
            // All are cheap, and a GPU that has just recovered should not have half its keys.
            let period = config.interval.unwrap_or(Duration::from_secs(1));
            config.metrics = load_sensor::METRICS.iter().map(|metric| (metric, Some(period))).collect();
        }
        config
    }

    fn host(&self) -> String {
        let mut given = self.host.clone().into_iter().chain(std::env::var("HOST"));
        given.find(|name| !name.is_empty()).unwrap_or_else(|| Provenance::here().host)
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    let task = args.complexes.map_or(if args.once { Task::Report } else { Task::Serve }, Task::Complexes);
    load_sensor::run(task, args.host(), args.config(), worker)
}
