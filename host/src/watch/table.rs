//! The watches that the sampler fills and the caller reads. Their lock is never held during a call to the driver.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gpulse_core::watch::{Cell, Field, Missing, Slot, Watch, WatchError, WatchId, Watches};
use gpulse_core::{Event, EventKind, Fault, Meaning, Metric, Record, SECOND, Sample, Series, Sink, Time};
use gpulse_report::power::{PowerItem, PowerMerge, PowerSource, source_of};

use crate::isolation::absence_for;
use crate::sys::lock;

const MAX_CELLS: usize = 1 << 24;

#[derive(Debug)]
pub(super) struct WatchTable {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) watches: Watches<Vec<Slot>, Vec<Cell>>,
    pub(super) is_replay: bool,
    pub(super) is_closed: bool,
    /// By the index of the GPU.
    power: BTreeMap<u16, PowerMerge>,
    /// The faults that last: each of a GPU or, with none, of the driver.
    faults: BTreeMap<Option<u16>, (Time, Fault)>,
    /// Waking nobody would still cost a system call for each sample.
    waiters: usize,
}

impl WatchTable {
    pub(super) fn new() -> Self {
        let watches = Watches::new(Time::ZERO, Vec::new(), Vec::new());
        let state = State {
            watches,
            is_replay: false,
            is_closed: false,
            power: BTreeMap::new(),
            faults: BTreeMap::new(),
            waiters: 0,
        };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Begins a watch, with just as much more storage as it needs.
    pub(super) fn watch(&self, watch: Watch) -> Result<WatchId, WatchError> {
        let State { watches, faults, .. } = &mut *self.lock();
        let id = match watches.watch(watch) {
            Err(WatchError::Full { slots, cells }) if cells <= MAX_CELLS => {
                let storage = watches.storage_mut();
                lengthen(storage.0, slots, Slot::EMPTY);
                lengthen(storage.1, cells, Cell::EMPTY);
                watches.watch(watch)
            }
            outcome => outcome,
        }?;
        // A GPU that has failed is not read, so nothing else would give the field a first value.
        let fault = faults.get(&Some(watch.field.gpu)).or(faults.get(&None));
        if let Some(&(time, fault)) = fault.filter(|_| watches.latest(watch.field).value == Err(Missing::NotYet)) {
            watches.sample(absent(time, watch.field, fault));
        }
        Ok(id)
    }

    pub(super) fn unwatch(&self, id: WatchId) -> Result<Field, WatchError> {
        self.change(|state| state.watches.unwatch(id))
    }

    /// Whether every watched field has been read within `timeout`.
    pub(super) fn wait_for_first_values(&self, timeout: Duration) -> bool {
        let is_unread = |State { watches, .. }: &mut State| {
            watches.fields().any(|field| watches.latest(field).value == Err(Missing::NotYet))
        };
        let mut state = self.lock();
        state.waiters += 1;
        let waited = self.changed.wait_timeout_while(state, timeout, is_unread);
        let (mut state, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        state.waiters -= 1;
        !outcome.timed_out()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        if state.waiters > 0 {
            self.changed.notify_all();
        }
        change(&mut state)
    }
}

/// With no memory to be had, it stays as it is, and the watch is refused.
fn lengthen<T: Copy>(storage: &mut Vec<T>, len: usize, empty: T) {
    if len > storage.len() && storage.try_reserve_exact(len - storage.len()).is_ok() {
        storage.resize(len, empty);
    }
}

impl State {
    /// A GPU's power may be both polled and buffered. A watch with a period gets the polled values that it asked for.
    /// Any other gets the series that counts.
    fn take(&mut self, sample: Sample) {
        let Sample { time, series, value, .. } = sample;
        let Some((time, source)) = time.zip(source_of(&sample)).filter(|_| series.metric == Metric::POWER) else {
            return self.watches.sample(sample);
        };
        let watch = self.watches.shared(Field::new(series.gpu, series.metric));
        if self.is_replay || watch.is_some_and(|watch| watch.period_us == Watch::NEVER) {
            let keep = &mut |item| {
                if let PowerItem::Sample(counted) = item {
                    self.watches.sample(Sample::new(counted.time, series, counted.reading));
                }
            };
            let merge = self.power.entry(series.gpu).or_default();
            merge.push(time, source, value, keep);
            // A watch shows the present, so it does not wait for a series that has yet to give a sample.
            merge.complete_before(time.plus(SECOND), keep);
        } else if source != PowerSource::Buffer {
            self.watches.sample(sample);
        }
    }

    /// Ends the values of a GPU that has failed or, with no GPU named, of all.
    fn fail(&mut self, time: Time, gpu: Option<u16>, fault: Fault) {
        self.faults.insert(gpu, (time, fault));
        let is_hit = |field: &Field| gpu.is_none_or(|gpu| gpu == field.gpu);
        for field in self.watches.fields().filter(is_hit).collect::<Vec<_>>() {
            self.watches.sample(absent(time, field, fault));
        }
    }
}

fn absent(time: Time, field: Field, fault: Fault) -> Sample {
    Sample::new(time, Series::new(field.gpu, field.metric, Meaning::Point), Err(absence_for(fault)))
}

/// Fills the table, and passes the stream on.
#[derive(Debug)]
pub(super) struct WatchSink<S> {
    pub(super) table: Arc<WatchTable>,
    pub(super) sink: S,
}

impl<S: Sink> Sink for WatchSink<S> {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => return self.sample(sample),
            Record::Origin(origin) => self.table.lock().is_replay = origin.replay,
            Record::Event(Event { kind: EventKind::Closed, .. }) => self.table.lock().is_closed = true,
            Record::Event(Event { time: Some(time), gpu, kind: EventKind::Fault(fault), .. }) => {
                self.table.change(|state| state.fail(time, gpu, fault));
            }
            Record::Event(Event { gpu, kind: EventKind::Recovered, .. }) => _ = self.table.lock().faults.remove(&gpu),
            _ => {}
        }
        self.sink.record(record);
    }

    fn sample(&mut self, sample: Sample) {
        self.table.change(|state| state.take(sample));
        self.sink.sample(sample);
    }

    fn flush(&mut self) {
        self.sink.flush();
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::Absence;

    use super::*;

    const POWER: Field = Field::new(0, Metric::POWER);

    fn feed(period_us: i64) -> WatchSink<fn(Record<'_>)> {
        let table = Arc::new(WatchTable::new());
        table.watch(Watch::new(POWER, period_us, 10)).unwrap();
        WatchSink { table, sink: |_| {} }
    }

    fn history(feed: &WatchSink<impl Sink>) -> Vec<Result<i64, Missing>> {
        feed.table.lock().watches.since(POWER, Time::MIN).unwrap().map(|value| value.value).collect()
    }

    #[test]
    fn polled_and_buffered_power_never_share_a_history() {
        for (period_us, expected) in [(10, [Ok(1), Ok(3)]), (Watch::NEVER, [Ok(0), Ok(2)])] {
            let mut feed = feed(period_us);
            for (n, meaning) in (0..4).zip([Meaning::Filtered, Meaning::Point].into_iter().cycle()) {
                feed.sample(Sample::new(Time::from_us(n), Series::new(0, Metric::POWER, meaning), Ok(n)));
            }
            assert_eq!(history(&feed), expected);
        }
    }

    #[test]
    fn a_fault_ends_the_values_of_its_own_gpu_or_of_all() {
        let mut feed = feed(10);
        for (gpu, fault) in [(Some(1), Fault::Lost), (Some(0), Fault::Crashed), (None, Fault::Hung)] {
            feed.record(Record::Event(Event::new(Time::ZERO, gpu, EventKind::Fault(fault))));
        }
        assert_eq!(history(&feed), [Absence::Lost, Absence::TimedOut].map(|reason| Err(Missing::Absent(reason))));
    }
}
