//! `gpulse mark`.

use gpulse_core::Edge;

use super::console::{self, Usage};
use crate::marks::{self, Device, DeviceError};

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
    gpu: Option<String>,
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
    let device = args.gpu.as_deref().map(device).transpose()?.flatten();
    marks::mark_by_name(edge, &args.name, device.as_ref(), args.items);
    Ok(())
}

/// A device that is hidden gets only a warning: a script must not fail on a machine with fewer GPUs.
fn device(text: &str) -> Result<Option<Device>, Usage> {
    match text.parse() {
        Ok(device) => Ok(Some(device)),
        Err(error @ DeviceError::NotVisible { .. }) => {
            if marks::is_recording() {
                console::warn(format_args!("{error}; the phase is tied to no GPU"));
            }
            Ok(None)
        }
        Err(error) => Err(Usage(format!("--gpu: {error}"))),
    }
}
