//! A thread that keeps one `nvidia-smi` running, and hands what it prints to a [`Listener`].

use std::io::{self, PipeReader, PipeWriter};
use std::time::{Duration, Instant};

use gpulse_core::{Record, SECOND};
use gpulse_parsers::log::LogError;

use super::child::{Child, Heard, wait_for};
use super::stock;

/// Rows that come closer together than this belong to one sample.
const PAUSE: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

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
pub(super) enum News {
    /// It has stopped printing, so the sample is whole.
    Pause,
    /// It has nothing to list.
    Nothing,
    /// It has failed, and so has every other way of asking.
    Failed,
    /// It has been silent for too long, and is being killed.
    Hung,
}

/// Takes what a feed finds. The times of records count the samples of one child.
pub(super) trait Listener: Send + 'static {
    fn record(&mut self, record: Record<'_>);
    fn news(&mut self, news: News);
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub(super) period: Duration,
    /// How long a child may be silent.
    pub(super) patience: Duration,
}

/// Dropping it ends the thread and its child, and does not wait for them.
#[derive(Debug)]
pub(super) struct Feed {
    _stop: PipeWriter,
}

impl Feed {
    /// Tries the invocations in turn until one gives rows, and from then on keeps to that one.
    pub(super) fn start(invocations: Vec<Invocation>, pace: Pace, listener: impl Listener) -> io::Result<Self> {
        let (stop, stopper) = io::pipe()?;
        let runner = Runner { pace, listener, stop };
        std::thread::Builder::new().name("gpulse-smi".into()).spawn(move || runner.keep_running(invocations))?;
        Ok(Self { _stop: stopper })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Succeeded,
    Failed,
    Hung,
}

struct Runner<L> {
    pace: Pace,
    listener: L,
    stop: PipeReader,
}

impl<L: Listener> Runner<L> {
    /// Returns when it is told to stop.
    fn keep_running(mut self, mut invocations: Vec<Invocation>) -> Option<()> {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let started = Instant::now();
            let mut endings = Vec::new();
            for (place, invocation) in invocations.iter().enumerate() {
                let (ending, had_rows) = self.run(invocation)?;
                if had_rows {
                    (invocations, endings, backoff) =
                        (vec![invocations.swap_remove(place)], vec![ending], FIRST_BACKOFF);
                    break;
                }
                if ending == Ending::Succeeded {
                    self.listener.news(News::Nothing);
                }
                endings.push(ending);
            }
            // One that ignores the flag to loop is run once a period.
            let mut wait = self.pace.period.saturating_sub(started.elapsed());
            if !endings.contains(&Ending::Succeeded) {
                if endings.last() == Some(&Ending::Failed) {
                    self.listener.news(News::Failed);
                }
                (wait, backoff) = (backoff, (2 * backoff).min(LONGEST_BACKOFF));
            }
            if wait_for([Some(&self.stop)], wait) == [true] {
                return None;
            }
        }
    }

    /// Follows one child to its end, and says whether it gave rows. `None` if told to stop.
    fn run(&mut self, invocation: &Invocation) -> Option<(Ending, bool)> {
        let Ok(mut child) = Child::start(&invocation.arguments) else { return Some((Ending::Failed, false)) };
        let mut parser = stock::parser(invocation.columns.clone(), Some(SECOND));
        let (mut had_rows, mut is_mid_sample) = (false, false);
        let idle_patience = if invocation.may_be_silent { self.pace.period * 2 } else { self.pace.patience };
        loop {
            match child.listen(if is_mid_sample { PAUSE } else { idle_patience }, Some(&self.stop)) {
                Heard::Stop => return None,
                Heard::Bytes(bytes) => {
                    is_mid_sample = true;
                    if parser.feed(bytes, &mut self.sink(&mut had_rows)).is_err() {
                        return Some((Ending::Failed, had_rows));
                    }
                }
                Heard::Silence if std::mem::take(&mut is_mid_sample) => self.listener.news(News::Pause),
                Heard::Silence if invocation.may_be_silent => self.listener.news(News::Nothing),
                Heard::Silence => {
                    self.listener.news(News::Hung);
                    return Some((Ending::Hung, had_rows));
                }
                Heard::End => break,
            }
        }
        if !child.has_succeeded() {
            // What it was printing when it died may be cut.
            self.listener.news(News::Pause);
            return Some((Ending::Failed, had_rows));
        }
        let is_refusal = matches!(parser.finish(&mut self.sink(&mut had_rows)), Err(LogError::Unreadable(_)));
        self.listener.news(News::Pause);
        Some((if is_refusal { Ending::Failed } else { Ending::Succeeded }, had_rows))
    }

    fn sink(&mut self, had_rows: &mut bool) -> impl FnMut(Record<'_>) {
        |record| {
            *had_rows |= matches!(record, Record::Gpu(_));
            self.listener.record(record);
        }
    }
}
