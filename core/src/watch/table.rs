//! The table of watches: who wants what, when it is next due, and where its history lies.

use core::num::NonZeroU32;

use super::history::{Cell, Ring};
use super::request::{Field, Watch, WatchError, WatchId};
use super::value::{Missing, Value, in_batches};
use crate::schedule::Grid;
use crate::slices::rotate_left;
use crate::{Metric, Record, Sample, Sink, Time};

/// Room for one watch: 56 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    watch: Watch,
    id: u32,
    /// The series' schedule and history are in the first slot of its field. Other slots' are idle and of no depth.
    grid: Grid,
    ring: Ring,
}

const IDLE: Grid = Grid::new(Time::MAX, Watch::NEVER);

impl Slot {
    /// What to fill new storage with.
    pub const EMPTY: Self =
        Self { watch: Watch::new(Field::new(0, Metric::from_id(0)), 0, 0), id: 0, grid: IDLE, ring: Ring::at(0) };
}

/// Watches and their history, in the caller's storage: arrays, borrowed slices or vectors.
///
/// Each watch takes one [`Slot`], and each watched field as many [`Cell`]s as its depth. As a [`Sink`] it keeps the
/// samples of watched fields, except one that is older than its field's latest.
#[derive(Clone, Debug)]
pub struct Watches<S, C> {
    start: Time,
    /// The first `len` are in use, in order of field. The rings lie in `cells` in the same order, with no gaps.
    slots: S,
    len: usize,
    cells: C,
    last_id: u32,
}

impl<S: AsRef<[Slot]> + AsMut<[Slot]>, C: AsRef<[Cell]> + AsMut<[Cell]>> Watches<S, C> {
    /// No watches yet. All ticks count from `start`, so periods that are multiples of each other share a wake-up.
    pub const fn new(start: Time, slots: S, cells: C) -> Self {
        Self { start, slots, len: 0, cells, last_id: 0 }
    }

    /// The storage, so that it can be lengthened after [`WatchError::Full`]. What it holds must stay as it is.
    pub const fn storage_mut(&mut self) -> (&mut S, &mut C) {
        (&mut self.slots, &mut self.cells)
    }

    /// Begins a watch. If it is the field's first, or changes its period, the field is due at once.
    pub fn watch(&mut self, watch: Watch) -> Result<WatchId, WatchError> {
        self.validate(watch)?;
        let id = self.fresh_id();
        let index = self.in_use().partition_point(|slot| slot.watch.field <= watch.field);
        let ring = Ring::at(cells_of(self.in_use().get(..index).unwrap_or_default()));
        self.len += 1;
        if let Some(moved @ [_, ..]) = self.in_use_mut().get_mut(index..) {
            rotate_left(moved, moved.len() - 1);
        }
        if let Some(slot) = self.in_use_mut().get_mut(index) {
            *slot = Slot { watch, id: id.get(), grid: IDLE, ring };
        }
        self.update_series(watch.field);
        Ok(WatchId(id))
    }

    /// Ends a watch, and returns its field. The series goes on as the field's other watches ask, or ends with the last.
    pub fn unwatch(&mut self, id: WatchId) -> Result<Field, WatchError> {
        let ended = self.in_use_mut().iter_mut().find(|slot| slot.id == id.0.get()).ok_or(WatchError::NoSuchWatch)?;
        let field = ended.watch.field;
        ended.watch = Watch::new(field, Watch::NEVER, 0);
        ended.id = 0;
        self.update_series(field);

        // The field's last slot is the one to go, since the first holds the series. Its watch moves to the one that ended.
        let last = self.in_use().partition_point(|slot| slot.watch.field <= field).saturating_sub(1);
        if let Some([earlier @ .., leaving]) = self.in_use_mut().get_mut(..=last)
            && let Some(ended) = earlier.iter_mut().find(|slot| slot.id == 0)
        {
            ended.watch = leaving.watch;
            ended.id = leaving.id;
        }
        rotate_left(self.in_use_mut().get_mut(last..).unwrap_or_default(), 1);
        self.len -= 1;
        Ok(field)
    }

    /// What a field's watches ask for between them: the shortest period and the greatest depth.
    pub fn shared(&self, field: Field) -> Option<Watch> {
        let (_, first) = self.find(field)?;
        Some(Watch::new(field, first.grid.period_us(), first.ring.depth))
    }

    /// Every field that is watched, in order.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.in_use().iter().filter(|slot| slot.ring.depth > 0).map(|slot| slot.watch.field)
    }

    /// Takes the tick of one field that is due, and says how many of its earlier ticks were missed. Call until `None`.
    pub fn take_due(&mut self, now: Time) -> Option<(Field, u64)> {
        let start = self.start;
        self.in_use_mut().iter_mut().filter(|slot| slot.grid.next_tick() < Time::MAX).find_map(|slot| {
            // Nobody wanted the ticks from before the watch began.
            let is_first = slot.grid.next_tick() == start;
            slot.grid.poll(now).map(|missed| (slot.watch.field, if is_first { 0 } else { missed }))
        })
    }

    /// When a field is next due; [`Time::MAX`] if none ever is.
    pub fn next_tick(&self) -> Time {
        self.in_use().iter().map(|slot| slot.grid.next_tick()).min().unwrap_or(Time::MAX)
    }

    /// A field's latest value.
    pub fn latest(&self, field: Field) -> Value {
        let Some((_, first)) = self.find(field) else { return Value::missing(field, Missing::NotWatched) };
        let latest = first.ring.latest(self.cells.as_ref());
        latest.map_or(Value::missing(field, Missing::NotYet), |cell| cell.to_value(field))
    }

    /// A field's values at or after `since`, oldest first; `None` if it is not watched.
    pub fn since(&self, field: Field, since: Time) -> Option<impl Iterator<Item = Value>> {
        let (_, first) = self.find(field)?;
        Some(first.ring.since(self.cells.as_ref(), since).map(move |cell| cell.to_value(field)))
    }

    /// Delivers the latest value of each field, in order and [`in_batches`].
    pub fn fetch<E>(&self, fields: &[Field], deliver: impl FnMut(&[Value]) -> Result<(), E>) -> Result<(), E> {
        in_batches(fields.iter().map(|field| self.latest(*field)), deliver)
    }

    #[inline]
    fn in_use(&self) -> &[Slot] {
        self.slots.as_ref().get(..self.len).unwrap_or_default()
    }

    fn in_use_mut(&mut self) -> &mut [Slot] {
        self.slots.as_mut().get_mut(..self.len).unwrap_or_default()
    }

    /// The slot that holds a field's series, and its index.
    #[inline]
    fn find(&self, field: Field) -> Option<(usize, &Slot)> {
        self.in_use().iter().enumerate().find(|(_, slot)| slot.watch.field == field)
    }

    fn validate(&self, watch: Watch) -> Result<(), WatchError> {
        if watch.period_us < 1 || watch.depth == 0 {
            return Err(WatchError::NotPositive);
        }
        if !watch.field.is_watchable() && !watch.field.metric.is_local() {
            return Err(WatchError::NotAField);
        }
        let deeper_by = watch.depth.saturating_sub(self.shared(watch.field).map_or(0, |shared| shared.depth));
        let cells = cells_of(self.in_use()).checked_add(deeper_by).map_or(usize::MAX, |cells| cells as usize);
        let slots = self.len + 1;
        if slots > self.slots.as_ref().len() || cells > self.cells.as_ref().len() {
            return Err(WatchError::Full { slots, cells });
        }
        Ok(())
    }

    /// Ids count up, so that ending a watch twice cannot end a later one.
    fn fresh_id(&mut self) -> NonZeroU32 {
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            let is_free = self.in_use().iter().all(|slot| slot.id != self.last_id);
            if let Some(id) = NonZeroU32::new(self.last_id).filter(|_| is_free) {
                return id;
            }
        }
    }

    /// Brings a field's series into line with its watches.
    fn update_series(&mut self, field: Field) {
        let watches = self.in_use().iter().map(|slot| slot.watch).filter(|watch| watch.field == field);
        let (period_us, depth) = watches.fold((Watch::NEVER, 0), |(p, d), w| (p.min(w.period_us), d.max(w.depth)));
        let used = cells_of(self.in_use());
        let Some((index, _)) = self.find(field) else { return };
        let Some([first, later @ ..]) = self.slots.as_mut().get_mut(index..self.len) else { return };

        if period_us != first.grid.period_us() {
            first.grid = if period_us == Watch::NEVER { IDLE } else { Grid::new(self.start, period_us) };
        }
        if depth != first.ring.depth {
            let reach = used + depth.saturating_sub(first.ring.depth);
            first.ring.resize(self.cells.as_mut().get_mut(..reach as usize).unwrap_or_default(), depth);
            later.iter_mut().fold(first.ring.end(), |start, slot| {
                slot.ring.start = start;
                slot.ring.end()
            });
        }
    }
}

/// How many cells the table's first few slots hold.
fn cells_of(slots: &[Slot]) -> u32 {
    slots.last().map_or(0, |slot| slot.ring.end())
}

impl<S: AsRef<[Slot]> + AsMut<[Slot]>, C: AsRef<[Cell]> + AsMut<[Cell]>> Sink for Watches<S, C> {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Sample(sample) = record {
            self.sample(sample);
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        let (Some(time), None) = (sample.time, sample.series.pid) else { return };
        let Some((index, _)) = self.find(Field::new(sample.series.gpu, sample.series.metric)) else { return };
        let (Some(first), cells) = (self.slots.as_mut().get_mut(index), self.cells.as_mut()) else { return };
        if first.ring.latest(cells).is_none_or(|latest| latest.time() <= time) {
            first.ring.push(cells, Cell::new(time, sample.value));
        }
    }
}
