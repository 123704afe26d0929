//! `gpulse serve`.

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args, _worker: &crate::WorkerCommand) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
