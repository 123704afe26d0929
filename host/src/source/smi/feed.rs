//! A thread that keeps one `nvidia-smi` running, and hands what it prints to a [`RowListener`].

use std::io::{self, PipeReader, PipeWriter};
use std::time::{Duration, Instant};

use gpulse_core::{Record, SECOND};
use gpulse_parsers::log::LogError;

use super::child::{Child, ChildEvent, wait_for};
use super::startup;
use crate::sys::BackOff;

/// Rows that come closer together than this belong to one sample.
const PAUSE: Duration = Duration::from_millis(100);
const BACK_OFF: BackOff = BackOff::new(SECOND / 2, 8 * SECOND);

/// One way to ask for readings.
#[derive(Clone, Debug)]
pub(super) struct Invocation {
    pub(super) arguments: Vec<String>,
    pub(super) columns: Option<String>,
    /// Whether it prints nothing while there is nothing to list, so that silence is no sign of a hang.
    pub(super) may_be_silent: bool,
}

/// What has become of the child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChildStatus {
    /// It has stopped printing, so the sample is whole.
    Paused,
    /// It has nothing to list.
    Empty,
    /// It has failed, and so has every other way of asking.
    Failed,
    /// It has been silent for too long, and is being killed.
    Hung,
}

/// Takes what a feed finds. The times of records count the samples of one child.
pub(super) trait RowListener: Send + 'static {
    fn record(&mut self, record: Record<'_>);
    fn status(&mut self, status: ChildStatus);
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub(super) period: Duration,
    /// How long a child may be silent.
    pub(super) timeout: Duration,
}

/// Dropping it ends the thread and its child, and does not wait for them.
#[derive(Debug)]
pub(super) struct Feed {
    _stop: PipeWriter,
}

impl Feed {
    /// Tries the invocations in turn until one gives rows, and from then on keeps to that one.
    pub(super) fn start(invocations: Vec<Invocation>, timing: Timing, listener: impl RowListener) -> io::Result<Self> {
        let (stop, stopper) = io::pipe()?;
        let runner = Runner { timing, listener, stop };
        std::thread::Builder::new().name("gpulse-smi".into()).spawn(move || runner.keep_running(invocations))?;
        Ok(Self { _stop: stopper })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Succeeded,
    Failed,
    Hung,
}

struct Runner<L> {
    timing: Timing,
    listener: L,
    stop: PipeReader,
}

impl<L: RowListener> Runner<L> {
    /// Returns when it is told to stop.
    fn keep_running(mut self, mut invocations: Vec<Invocation>) -> Option<()> {
        let mut back_off = BACK_OFF;
        loop {
            let started = Instant::now();
            let mut outcomes = Vec::new();
            for (index, invocation) in invocations.iter().enumerate() {
                let (outcome, had_rows) = self.run(invocation)?;
                if had_rows {
                    invocations = vec![invocations.swap_remove(index)];
                    outcomes = vec![outcome];
                    back_off.reset();
                    break;
                }
                if outcome == Outcome::Succeeded {
                    self.listener.status(ChildStatus::Empty);
                }
                outcomes.push(outcome);
            }
            // One that ignores the flag to loop is run once a period.
            let mut wait = self.timing.period.saturating_sub(started.elapsed());
            if !outcomes.contains(&Outcome::Succeeded) {
                if outcomes.last() == Some(&Outcome::Failed) {
                    self.listener.status(ChildStatus::Failed);
                }
                wait = Duration::from_micros(back_off.next_wait_us().unsigned_abs());
            }
            if wait_for([Some(&self.stop)], wait) == [true] {
                return None;
            }
        }
    }

    /// Follows one child to its end, and says whether it gave rows. `None` if told to stop.
    fn run(&mut self, invocation: &Invocation) -> Option<(Outcome, bool)> {
        let Ok(mut child) = Child::start(&invocation.arguments) else { return Some((Outcome::Failed, false)) };
        let mut parser = startup::parser(invocation.columns.clone(), Some(SECOND));
        let (mut had_rows, mut is_mid_sample) = (false, false);
        let idle_timeout = if invocation.may_be_silent { self.timing.period * 2 } else { self.timing.timeout };
        loop {
            match child.next_event(if is_mid_sample { PAUSE } else { idle_timeout }, Some(&self.stop)) {
                ChildEvent::Stop => return None,
                ChildEvent::Bytes(bytes) => {
                    is_mid_sample = true;
                    if parser.feed(bytes, &mut self.sink(&mut had_rows)).is_err() {
                        return Some((Outcome::Failed, had_rows));
                    }
                }
                ChildEvent::Timeout if std::mem::take(&mut is_mid_sample) => self.listener.status(ChildStatus::Paused),
                ChildEvent::Timeout if invocation.may_be_silent => self.listener.status(ChildStatus::Empty),
                ChildEvent::Timeout => {
                    self.listener.status(ChildStatus::Hung);
                    return Some((Outcome::Hung, had_rows));
                }
                ChildEvent::End => break,
            }
        }
        if !child.has_succeeded() {
            // What it was printing when it died may be cut.
            self.listener.status(ChildStatus::Paused);
            return Some((Outcome::Failed, had_rows));
        }
        let is_refusal = matches!(parser.finish(&mut self.sink(&mut had_rows)), Err(LogError::Unreadable(_)));
        self.listener.status(ChildStatus::Paused);
        Some((if is_refusal { Outcome::Failed } else { Outcome::Succeeded }, had_rows))
    }

    fn sink(&mut self, had_rows: &mut bool) -> impl FnMut(Record<'_>) {
        |record| {
            *had_rows |= matches!(record, Record::Gpu(_));
            self.listener.record(record);
        }
    }
}
