//! `gpulse serve`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gpulse_core::{Metric, MetricSet};

use super::console::Usage;
use super::destination::{self, IfTaken};
use super::rotation::{RotatingFiles, RotationArgs};
use super::sampling::SamplingArgs;
use super::units;
use crate::compat::exporter::{self, Address, Names, Options, Recording};
use crate::sampler::Provenance;
use crate::session::EventLoop;
use crate::{Config, Gpus, WorkerCommand};

const LONGEST_WINDOW: Duration = Duration::from_secs(3600);

#[derive(Debug, clap::Args)]
#[command(after_help = "SIGUSR1 makes it let go of the driver, so that a GPU can be reset. SIGUSR2 makes it resume.")]
pub(super) struct Args {
    /// Where to listen; a bare port is on loopback, and :PORT on every interface
    #[arg(long, default_value = "127.0.0.1:9400", value_name = "HOST:PORT")]
    listen: Address,
    /// Whose names, units and labels to use
    #[arg(long, default_value = "gpulse")]
    names: Names,
    /// How far back the peak power looks; make it no shorter than the scrape interval
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = window)]
    window: Duration,
    /// Add series for each process, for up to N of them: those that hold the most memory [default N: 100]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "100")]
    processes: Option<usize>,
    /// Take the label hpc_job from here: a file for each GPU, named 0 or 2.1, with a job id on each line
    #[arg(long, env = "DCGM_HPC_JOB_MAPPING_DIR", value_name = "DIR")]
    hpc_job_mapping_dir: Option<PathBuf>,
    /// Record too, with the processes; %h is the host
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Overwrite a file that exists
    #[arg(short, long, requires = "output")]
    force: bool,
    #[command(flatten)]
    rotation: RotationArgs,
    #[command(flatten)]
    sampling: SamplingArgs,
}

fn window(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_secs(1)..=LONGEST_WINDOW;
    Some(units::duration(text)?).filter(|window| allowed.contains(window)).ok_or("it must be from 1s to 1h".into())
}

impl Args {
    fn config(&self) -> Config {
        let mut config = Config { is_live: true, ..self.sampling.config(Gpus::All) };
        let mut wanted: MetricSet = config.metrics.iter().map(|&(metric, _)| metric).collect();
        // dcgm-exporter has the profiling metrics on by default, and its dashboard shows one.
        if self.names == Names::Dcgm && !self.sampling.names_metrics() {
            wanted = MetricSet::ALL;
        }
        if self.processes.is_some() {
            wanted = wanted | MetricSet::PROCESS;
        } else if self.output.is_none() {
            wanted = wanted - MetricSet::PROCESS;
        }
        let period = |metric: Metric| config.metrics.iter().find(|(other, _)| *other == metric)?.1;
        config.metrics = wanted.iter().map(|metric| (metric, period(metric))).collect();
        config
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    if args.output.as_deref() == Some(Path::new("-")) {
        return Err(Usage("serve cannot record to stdout\nhint: give -o a name".into()).into());
    }
    let config = args.config();
    let path = args.output.as_ref().map(|path| destination::expand(path, &Provenance::here())).transpose()?;
    let if_taken = if args.force { IfTaken::OverwriteOrRefuse } else { IfTaken::Refuse };
    let rotation = args.rotation.rotation();
    let open = || path.map(|path| RotatingFiles::create(path, if_taken, rotation)).transpose();
    let Args { listen, names, window, processes, hpc_job_mapping_dir, .. } = args;
    let options =
        Options { address: listen, names, window, most_processes: processes, job_folder: hpc_job_mapping_dir };
    let files = exporter::run(&options, config, worker, open)?;
    files.map_or(Ok(()), |files| files.current.finish().map(drop))
}

impl Recording for RotatingFiles {
    fn tend(&mut self, event_loop: &mut EventLoop) {
        self.rotate_if_due(event_loop);
    }
}
