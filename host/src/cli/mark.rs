//! `gpulse mark`.

use gpulse_core::Edge;

use crate::marks::{self, Device};

#[derive(Debug, clap::Args)]
#[command(after_help = "Outside `gpulse run` this does nothing, and succeeds.

Example:
  gpulse mark begin train
  python train.py
  gpulse mark end train --items 50000")]
pub(super) struct Args {
    /// Which end of the phase this is
    edge: Which,
    /// The phase's name; an end closes the latest open phase of that name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// Items of work done, such as tokens, to give joules for each; those of both ends add up
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    items: u64,
    /// Tie the phase to one GPU: a CUDA ordinal, counted within CUDA_VISIBLE_DEVICES, or a UUID
    #[arg(long)]
    gpu: Option<Device>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Which {
    Begin,
    End,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let edge = match args.edge {
        Which::Begin => Edge::Begin,
        Which::End => Edge::End,
    };
    marks::mark_by_name(edge, &args.name, args.gpu.as_ref(), args.items);
    Ok(())
}
