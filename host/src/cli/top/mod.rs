//! `gpulse top`.
//!
//! Records go into a [`State`], and each frame is drawn from a [`Snapshot`](snapshot::Snapshot) of that. The driver is
//! in a worker process, so a GPU that hangs holds up neither the keys nor the other GPUs.

mod chart;
mod gpus;
mod history;
mod interactive;
mod json;
mod keys;
mod processes;
mod procfs;
mod screen;
mod snapshot;
mod state;
mod table;
#[cfg(test)]
mod tests;
mod theme;
mod tty;
mod view;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::bail;
use gpulse_core::{MILLISECOND, Time};
use jiff::tz::TimeZone;

use self::state::State;
use self::theme::Theme;
use super::sampling::SamplingArgs;
use super::terminal;
use crate::isolation::Purpose;
use crate::session::{DRIVER_TIMEOUT_US, EventLoop};
use crate::sys::Signals;
use crate::{Config, Gpus, Session, WorkerCommand, clock};

/// One frame takes two readings this far apart: the activity of SMs, processes and CPUs is a mean over a window.
const WINDOW_US: i64 = 170 * MILLISECOND;
/// How long one frame waits for a user's name or a command line.
const LOOKUP_TIMEOUT: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
#[command(after_help = "Press ? for the keys. It only reads, and sends no signal to any process.")]
pub(super) struct Args {
    /// Print one frame as text, as when stdout is no terminal
    #[arg(short = '1', long)]
    once: bool,
    /// Print one frame as JSON
    #[arg(long)]
    json: bool,
    /// Draw with ASCII alone, as when the locale is not UTF-8
    #[arg(long)]
    ascii: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
}

pub(super) fn run(args: &Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    let config = Config { is_live: true, ..args.sampling.config(Gpus::All) };
    let config = if args.sampling.names_metrics() { config } else { config.with_optional_gpm() };
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut theme = Theme::from_environment(variable);
    theme.has_unicode &= !args.ascii;

    let can_draw = io::stdout().is_terminal() && variable("TERM").is_none_or(|name| name != "dumb");
    if can_draw && !args.once && !args.json {
        return interactive::run(config, worker, theme);
    }
    let state = read_once(config, worker)?;
    let snapshot = state.snapshot(clock::anchor());
    let text = match args.json {
        true => json::write(&snapshot),
        false => screen::text(&snapshot, theme, &TimeZone::system(), terminal::width()),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn read_once(config: Config, worker: &WorkerCommand) -> anyhow::Result<State> {
    let mut event_loop = EventLoop::new(&Signals::stopping())?;
    let mut session = Session::new(None, State::new(&config));
    event_loop.start_sampling(config, worker, Purpose::Job);
    event_loop.wait_until(Time::MAX, &mut session, |_, status| status.is_some());
    event_loop.inventory()?;

    let deadline = clock::now().plus(DRIVER_TIMEOUT_US);
    event_loop.wait_until(deadline, &mut session, |session, status| session.sink().latest.is_complete(status));
    session.outputs().read_procfs(Duration::ZERO);
    if event_loop.sample_until(clock::now().plus(WINDOW_US), &mut session).is_some() {
        bail!("stopped before the GPUs had been read");
    }
    event_loop.finish_sampling(&mut session);
    session.wait_for_owners(LOOKUP_TIMEOUT);
    let mut state = session.close();
    state.read_procfs(LOOKUP_TIMEOUT);
    Ok(state)
}
