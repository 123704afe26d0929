//! The loop of the full-screen view: wait for records, keys and signals, and draw.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::time::Duration;

use gpulse_core::{Clock, MILLISECOND, Time};
use jiff::tz::TimeZone;

use super::keys::{self, Key};
use super::screen;
use super::state::State;
use super::theme::Theme;
use super::tty::FullScreen;
use super::view::View;
use crate::isolation::Purpose;
use crate::session::EventLoop;
use crate::sys::{is_ignored, signals};
use crate::{Config, Session, WorkerCommand, clock};

/// As in htop. The driver's buffer holds 2.4 s of power, so the trace loses nothing.
const FRAME_US: i64 = 1500 * MILLISECOND;
/// A frame follows each round of records. When none come, it waits this long.
const LONGEST_FRAME_US: i64 = FRAME_US + 250 * MILLISECOND;
/// With a thousand processes, `/proc` costs more than the driver does. It is read with every second frame.
const PROCFS_PERIOD_US: i64 = FRAME_US * 3 / 2;

struct Top {
    event_loop: EventLoop,
    session: Session<State>,
    view: View,
    theme: Theme,
    zone: TimeZone,
    /// `None` while the terminal is not ours.
    screen: Option<FullScreen>,
    must_clear: bool,
    draw_at: Time,
    read_procfs_at: Time,
    /// When a replay ran out. Its last frame stays.
    ended: Option<Clock>,
}

pub(super) fn run(config: Config, worker: &WorkerCommand, theme: Theme) -> anyhow::Result<()> {
    let has_chosen_periods = config.interval.is_some() || config.metrics.iter().any(|(_, period)| period.is_some());
    let config = Config { frame_us: (!has_chosen_periods).then_some(FRAME_US), ..config };
    // Every signal that would end us is caught, so that the terminal is restored first.
    let mut caught = signals::for_the_job();
    caught.extend([libc::SIGTSTP, libc::SIGCONT, libc::SIGWINCH]);
    caught.retain(|&signal| !is_ignored(signal));
    let mut top = Top {
        event_loop: EventLoop::new(&caught)?,
        session: Session::new(None, State::new(&config)),
        view: View::default(),
        theme,
        zone: TimeZone::system(),
        screen: None,
        must_clear: false,
        draw_at: Time::MIN,
        read_procfs_at: Time::MIN,
        ended: None,
    };
    top.event_loop.start_sampling(config, worker, Purpose::Job);

    let stdin = io::stdin();
    let keyboard = stdin.is_terminal().then(|| stdin.as_fd());
    loop {
        let is_woken = top.event_loop.step(keyboard, top.draw_at, &mut top.session);
        if is_woken && top.take_input().is_break() {
            return Ok(());
        }
        if let Some(Err(error)) = top.event_loop.status()
            && top.session.sink().latest.gpus.is_empty()
        {
            return Err(error.clone().into());
        }
        if top.session.outputs().take_news() || is_woken || clock::now() >= top.draw_at {
            top.draw()?;
        }
    }
}

impl Top {
    /// Takes a signal or, if there is none, the keys that have been pressed.
    fn take_input(&mut self) -> ControlFlow<()> {
        match self.event_loop.signals.take().map(|signal| signal.number) {
            None => return self.take_keys(),
            Some(libc::SIGWINCH) => self.must_clear = true,
            // A shell may have had the terminal meanwhile.
            Some(libc::SIGCONT) => self.screen = None,
            Some(libc::SIGTSTP) => {
                self.screen = None;
                signals::suspend();
            }
            Some(_) => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }

    fn take_keys(&mut self) -> ControlFlow<()> {
        let mut bytes = [0; 1024];
        // Anything else means that the terminal has gone.
        let Ok(length @ 1..) = rustix::io::read(io::stdin(), &mut bytes) else { return ControlFlow::Break(()) };
        let snapshot = self.session.sink().snapshot(self.now());
        for key in keys::decode(&bytes[..length]) {
            match key {
                Key::Redraw => self.must_clear = true,
                key => self.view.press(key, &snapshot)?,
            }
        }
        ControlFlow::Continue(())
    }

    fn now(&self) -> Clock {
        self.ended.unwrap_or_else(clock::anchor)
    }

    fn draw(&mut self) -> io::Result<()> {
        let now = self.now();
        let state = self.session.outputs();
        if state.latest.is_replay && self.event_loop.is_done() {
            state.finish();
            self.ended = Some(now);
        }
        if now.time >= self.read_procfs_at || state.has_new_processes() {
            state.read_procfs(Duration::ZERO);
            self.read_procfs_at = now.time.plus(PROCFS_PERIOD_US);
        }
        let mut snapshot = state.snapshot(now);
        snapshot.has_ended = self.ended.is_some();

        let screen = match &mut self.screen {
            Some(screen) => screen,
            none => none.insert(FullScreen::enter()?),
        };
        self.draw_at = clock::now().plus(LONGEST_FRAME_US);
        if std::mem::take(&mut self.must_clear) {
            screen.clear()?;
        }
        let lines = screen::lines(&snapshot, &mut self.view, self.theme, &self.zone, screen.size());
        screen.draw(lines)
    }
}
