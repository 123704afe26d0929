//! Samples, each coded against those before it in its chunk.

use super::wire::{WireReader, WireWriter, unzigzag, zigzag};
use crate::{Absence, Meaning, Metric, MetricSet, Sample, Series, Time};

// In a sample's head, below its time.
const ABSENT: u64 = 1;
const NEW_SERIES: u64 = 2;
// In a series word, below its metric and its step.
const NEW_CONTEXT: u64 = 1;
// In a context word, below its meaning.
const NEW_GPU: u64 = 1;
const HAS_PID: u64 = 2;
const UNTIMED: u64 = 4;

/// What a change of value is a multiple of. Most sensors give whole degrees or percents, and memory moves in pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantum {
    One = 0,
    Thousand = 1,
    Page = 2,
    Mebi = 3,
}

impl Quantum {
    fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            0 => Self::One,
            1 => Self::Thousand,
            2 => Self::Page,
            _ => Self::Mebi,
        }
    }

    #[inline]
    fn size(self) -> i64 {
        match self {
            Self::One => 1,
            Self::Thousand => 1000,
            Self::Page => 1 << 16,
            Self::Mebi => 1 << 20,
        }
    }

    /// How many steps make `change`, if a whole number do. Each arm divides by a constant, which is quick.
    #[inline]
    fn count(self, change: i64) -> Option<i64> {
        let count = match self {
            Self::One => change,
            Self::Thousand => change / 1000,
            Self::Page => change >> 16,
            Self::Mebi => change >> 20,
        };
        (count.wrapping_mul(self.size()) == change).then_some(count)
    }

    #[inline]
    fn coarsest(change: i64) -> (Self, i64) {
        let fits = |step: Self| Some((step, step.count(change)?));
        fits(Self::Mebi).or_else(|| fits(Self::Page)).or_else(|| fits(Self::Thousand)).unwrap_or((Self::One, change))
    }
}

/// The parts of a sample that seldom change. The meaning is a code, so that one from a later release can be carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Context {
    gpu: u16,
    pid: Option<u32>,
    meaning: u8,
    is_timed: bool,
}

/// What the writer and the reader both remember within one chunk.
#[derive(Clone, Debug)]
pub(super) struct Predictor {
    context: Context,
    metric: Metric,
    step: Quantum,
    time: Time,
    spacing_us: i64,
    /// The latest value of each metric, by its id modulo 32.
    values: [i64; 32],
}

impl Predictor {
    pub(super) const START: Self = Self {
        context: Context { gpu: 0, pid: None, meaning: 0, is_timed: true },
        metric: Metric::from_id(0),
        step: Quantum::One,
        time: Time::ZERO,
        spacing_us: 0,
        values: [0; 32],
    };

    pub(super) fn set_time(&mut self, time: Time) {
        self.time = time;
        self.spacing_us = 0;
    }

    #[inline]
    fn latest(&mut self, metric: Metric) -> &mut i64 {
        &mut self.values[usize::from(metric.id() % 32)]
    }

    /// After `None` the chunk is full, and this predictor must not be used again.
    #[inline]
    pub(super) fn put(&mut self, sample: &Sample, out: &mut WireWriter<'_>) -> Option<()> {
        let Series { gpu, pid, metric, meaning } = sample.series;
        let context = Context { gpu, pid, meaning: meaning.code(), is_timed: sample.time.is_some() };
        let latest = self.latest(metric);
        let change = sample.value.map_or(0, |value| value.wrapping_sub(core::mem::replace(latest, value)));
        let time = sample.time.unwrap_or(self.time);
        let elapsed_us = time.since(core::mem::replace(&mut self.time, time));
        let absent = if sample.value.is_err() { ABSENT } else { 0 };

        let continues = (metric, context) == (self.metric, self.context);
        let count = if let Some(count) = self.step.count(change).filter(|_| continues) {
            out.unsigned(zigzag(elapsed_us - self.spacing_us) << 2 | absent)?;
            self.spacing_us = elapsed_us;
            count
        } else {
            let (step, count) = Quantum::coarsest(change);
            out.unsigned(zigzag(elapsed_us) << 2 | NEW_SERIES | absent)?;
            self.put_series(metric, step, context, out)?;
            count
        };
        out.unsigned(sample.value.map_or_else(|absence| absence.code().into(), |_| zigzag(count)))
    }

    #[inline]
    fn put_series(&mut self, metric: Metric, step: Quantum, context: Context, out: &mut WireWriter<'_>) -> Option<()> {
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        let old = core::mem::replace(&mut self.context, context);
        self.metric = metric;
        self.step = step;
        self.spacing_us = 0;
        out.unsigned(u64::from(metric.id()) << 3 | (step as u64) << 1 | flag(context != old, NEW_CONTEXT))?;
        if context != old {
            let flags = flag(!context.is_timed, UNTIMED)
                | flag(context.pid.is_some(), HAS_PID)
                | flag(context.gpu != old.gpu, NEW_GPU);
            out.unsigned(u64::from(context.meaning) << 3 | flags)?;
            if context.gpu != old.gpu {
                out.unsigned(context.gpu)?;
            }
            if let Some(pid) = context.pid {
                out.unsigned(pid)?;
            }
        }
        Some(())
    }

    /// `None` if the bytes are malformed; `Some(None)` for a sample that only a later release understands.
    #[inline(always)] // Copying a sample out of a call stalls the processor.
    pub(super) fn take(&mut self, input: &mut WireReader<'_>) -> Option<Option<Sample>> {
        let head: u64 = input.next()?;
        let mut elapsed_us = unzigzag(head >> 2);
        if head & NEW_SERIES == 0 {
            elapsed_us = elapsed_us.saturating_add(self.spacing_us);
            self.spacing_us = elapsed_us;
        } else {
            self.take_series(input)?;
        }
        self.time = self.time.plus(elapsed_us);

        let (word, metric, step): (u64, _, _) = (input.next()?, self.metric, self.step);
        let value = if head & ABSENT == 0 {
            let latest = self.latest(metric);
            *latest = latest.wrapping_add(unzigzag(word).wrapping_mul(step.size()));
            Ok(*latest)
        } else {
            Err(word.try_into().ok().and_then(Absence::from_code).unwrap_or(Absence::NotAvailable))
        };

        let Context { gpu, pid, meaning, is_timed } = self.context;
        let is_known = MetricSet::ALL.contains(metric) || metric.is_local() || metric.is_of_job();
        let meaning = Meaning::from_code(meaning).filter(|_| is_known);
        let time = is_timed.then_some(self.time);
        Some(meaning.map(|meaning| Sample { time, series: Series { gpu, pid, metric, meaning }, value }))
    }

    #[inline]
    fn take_series(&mut self, input: &mut WireReader<'_>) -> Option<()> {
        let word: u64 = input.next()?;
        self.metric = Metric::from_id((word >> 3).try_into().ok()?);
        self.step = Quantum::from_bits(word >> 1);
        self.spacing_us = 0;
        if word & NEW_CONTEXT != 0 {
            let word: u64 = input.next()?;
            self.context = Context {
                meaning: (word >> 3).try_into().ok()?,
                is_timed: word & UNTIMED == 0,
                gpu: if word & NEW_GPU == 0 { self.context.gpu } else { input.next()? },
                pid: if word & HAS_PID == 0 { None } else { Some(input.next()?) },
            };
        }
        Some(())
    }
}
