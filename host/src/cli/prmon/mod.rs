//! `gpulse prmon`.

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args, _worker: &crate::WorkerCommand) -> anyhow::Result<u8> {
    anyhow::bail!("not built yet")
}
