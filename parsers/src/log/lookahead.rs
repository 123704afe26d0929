//! What no row says alone, found by looking at the first rows under a header before any of them is passed on.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use gpulse_core::{MILLISECOND, Metric};

use super::outcome::{Format, LogError, Warning};
use super::row::Row;
use crate::line::{Date, DateOrder, Timestamp};

/// How the rows under one header are to be taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conventions {
    pub(super) cycle: GpuCycle,
    pub(super) date_order: DateOrder,
    /// Whether imprecise stamps are shared by so many samples that they say no more than when the log began.
    pub(super) ignores_imprecise_stamps: bool,
    /// Whether the power is the driver's buffer.
    pub(super) has_filtered_power: bool,
}

impl Default for Conventions {
    fn default() -> Self {
        Self {
            cycle: GpuCycle::SINGLE,
            date_order: DateOrder::MonthFirst,
            ignores_imprecise_stamps: false,
            has_filtered_power: false,
        }
    }
}

/// How the rows of GPUs that no column tells apart alternate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GpuCycle {
    /// How many rows make a sample.
    pub(super) gpus: usize,
    /// A row that comes more than this after the last begins a sample.
    pub(super) pause_us: i64,
}

impl GpuCycle {
    const SINGLE: Self = Self { gpus: 1, pause_us: i64::MAX };
    const MAX_GPUS: usize = 64;
    /// The most rows that are taken for one sample when there is no second sample to confirm it.
    const MAX_UNCONFIRMED: usize = 16;
}

#[derive(Debug, Default)]
pub(super) struct Lookahead {
    /// For each layout that has been looked at, by its number.
    conventions: Vec<Option<Conventions>>,
    /// Those of rows that need no lookahead.
    plain: Conventions,
    knows_date_order: bool,
    held: Vec<Row>,
    held_bytes: usize,
    pub(super) warnings: Vec<Warning>,
}

impl Lookahead {
    const MAX_ROWS: usize = 1024;
    const MAX_BYTES: usize = 512 << 10;

    pub(super) fn new(date_order: Option<DateOrder>) -> Self {
        let plain = Conventions { date_order: date_order.unwrap_or(DateOrder::MonthFirst), ..Conventions::default() };
        Self { plain, knows_date_order: date_order.is_some(), ..Self::default() }
    }

    /// Forgets all that depends on the order of the rows.
    pub(super) fn restart(&mut self) {
        self.conventions.clear();
        self.warnings.retain(|warning| matches!(warning, Warning::GuessedDateOrder(_)));
    }

    /// The conventions by which a row can be taken at once. If there are none yet, it must be [held](Self::hold).
    #[inline]
    pub(super) fn admit(&self, row: &Row) -> Option<&Conventions> {
        self.conventions_of(row).filter(|_| self.held.is_empty())
    }

    pub(super) fn hold(&mut self, row: &Row) {
        self.held.push(row.clone());
        self.held_bytes += row.heap_bytes();
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.len() >= Self::MAX_ROWS || self.held_bytes >= Self::MAX_BYTES
    }

    /// Looks at the rows that were held back, and passes them on.
    pub(super) fn release(
        &mut self,
        mut take: impl FnMut(&Row, &Conventions) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let held = core::mem::take(&mut self.held);
        self.held_bytes = 0;
        self.settle_date_order(&held);
        for row in &held {
            let conventions = self.conventions_of(row).copied().unwrap_or_else(|| self.infer(row.layout, &held));
            take(row, &conventions)?;
        }
        Ok(())
    }

    #[inline]
    fn conventions_of(&self, row: &Row) -> Option<&Conventions> {
        if !self.knows_date_order && date_of(row).is_some_and(|date| !date.is_certain()) {
            return None;
        }
        let Some(layout) = row.layout else { return Some(&self.plain) };
        let is_plain = || !(row.format == Format::Csv || row.has_imprecise_stamp() || row.is_anonymous());
        self.conventions.get(layout).and_then(Option::as_ref).or_else(|| is_plain().then_some(&self.plain))
    }

    fn settle_date_order(&mut self, rows: &[Row]) {
        let dates: Vec<Date> = rows.iter().filter_map(date_of).collect();
        if self.knows_date_order || dates.iter().all(|date| date.is_certain()) {
            return;
        }
        let pairs = dates.iter().take(1).chain(&dates).zip(&dates);
        let shown = pairs.into_iter().find_map(|(&earlier, &later)| order_shown_by(earlier, later));
        let order = shown.unwrap_or_else(|| {
            let has_semicolons = rows.iter().any(|row| row.has_semicolons);
            let guess = if has_semicolons { DateOrder::DayFirst } else { DateOrder::MonthFirst };
            self.warnings.push(Warning::GuessedDateOrder(guess));
            guess
        });
        self.conventions
            .iter_mut()
            .flatten()
            .chain([&mut self.plain])
            .for_each(|conventions| conventions.date_order = order);
        self.knows_date_order = true;
    }

    fn infer(&mut self, layout: Option<usize>, held: &[Row]) -> Conventions {
        let date_order = self.plain.date_order;
        let rows: Vec<&Row> = held.iter().filter(|row| row.layout == layout).collect();
        let is_anonymous = rows.iter().all(|row| row.is_anonymous());
        let of_first_host: Vec<&Row> = rows.iter().copied().filter(|row| row.host == rows[0].host).collect();
        let cycle = if is_anonymous { gpu_cycle(&of_first_host, date_order) } else { None };
        let ignores_imprecise_stamps = stamps_are_shared(&rows, cycle.map_or(1, |cycle| cycle.gpus));
        if ignores_imprecise_stamps {
            self.warn(Warning::TimesTooCoarse);
        }
        if is_anonymous && cycle.is_none() && rows.len() > 1 && (ignores_imprecise_stamps || rows[0].stamp.is_none()) {
            self.warn(Warning::GpusNotToldApart);
        }
        let has_filtered_power = rows.first().is_some_and(|row| row.format == Format::Csv) && is_driver_buffer(&rows);
        let conventions = Conventions {
            cycle: cycle.unwrap_or(GpuCycle::SINGLE),
            date_order,
            ignores_imprecise_stamps,
            has_filtered_power,
        };
        if let Some(layout) = layout {
            self.conventions.resize(self.conventions.len().max(layout + 1), None);
            self.conventions[layout] = Some(conventions);
        }
        conventions
    }

    fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

#[inline]
fn date_of(row: &Row) -> Option<Date> {
    if let Some(Timestamp::Civil(date, _)) = row.stamp { Some(date) } else { None }
}

/// The only order in which `later` exists, or in which it is the day after `earlier`.
pub(super) fn order_shown_by(earlier: Date, later: Date) -> Option<DateOrder> {
    let only = |holds: &dyn Fn(DateOrder) -> bool| match (holds(DateOrder::DayFirst), holds(DateOrder::MonthFirst)) {
        (true, false) => Some(DateOrder::DayFirst),
        (false, true) => Some(DateOrder::MonthFirst),
        _ => None,
    };
    let is_next_day = |order| earlier.days(order).is_some_and(|day| Some(day + 1) == later.days(order));
    only(&|order| later.days(order).is_some()).or_else(|| only(&is_next_day))
}

/// How many GPUs alternate: by the pauses between samples, else by what a loop prints before each, else by the names.
fn gpu_cycle(rows: &[&Row], order: DateOrder) -> Option<GpuCycle> {
    let has_own_times = rows.iter().all(|row| row.stamp.is_some() && !row.has_imprecise_stamp());
    let by_openings = || {
        let sizes: Vec<usize> = rows.chunk_by(|_, next| !next.opens_sample).map(<[_]>::len).collect();
        let is_dated = rows.first().is_some_and(|row| row.has_inherited_stamp && row.stamp.is_some());
        let is_one_sample = sizes.len() == 1 && is_dated && rows.len() <= GpuCycle::MAX_UNCONFIRMED;
        // A log that was started twice has two headers as well, but a loop's samples are small.
        let is_a_loop = |gpus: &usize| sizes.len() > 2 || *gpus <= GpuCycle::MAX_UNCONFIRMED;
        let gpus = if is_one_sample { Some(rows.len()) } else { usual_size(&sizes).filter(is_a_loop) }?;
        Some(GpuCycle { gpus, ..GpuCycle::SINGLE })
    };
    if has_own_times { cycle_by_pauses(rows, order) } else { by_openings().or_else(|| cycle_by_names(rows)) }
}

/// The rows of one sample are stamped up to a few milliseconds apart, while those of one GPU are evenly spaced.
fn cycle_by_pauses(rows: &[&Row], order: DateOrder) -> Option<GpuCycle> {
    let times: Vec<i64> = rows.iter().filter_map(|row| Some(row.stamp?.face_value_us(order))).collect();
    let steps: Vec<i64> = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0]).saturating_abs()).collect();
    let by_pause = |pause_us: i64| {
        let sizes: Vec<usize> = steps.split(|&step| step > pause_us).map(|within| within.len() + 1).collect();
        let between_us = median(steps.iter().copied().filter(|&step| step > pause_us))?;
        let within_us = median(steps.iter().copied().filter(|&step| step <= pause_us))?;
        let stands_out = between_us / 2 >= pause_us && between_us / 4 >= within_us.max(MILLISECOND);
        // A slow driver takes long over each GPU, but then it takes more than one pause to rule out a restart.
        let is_clear = stands_out && (within_us <= 10 * MILLISECOND || sizes.len() > 3);
        let gpus = usual_size(&sizes).filter(|_| is_clear)?;
        Some((sizes.iter().filter(|&&size| size == gpus).count() * gpus, GpuCycle { gpus, pause_us }))
    };
    // The longest of the pauses that explain the most rows leaves the most room for a slow sample later.
    let best = (0..=10).filter_map(|doublings| by_pause(500 << doublings)).max_by_key(|&(explained, _)| explained);
    best.map(|(_, cycle)| cycle).or_else(|| {
        let is_one_sample = rows.len() <= GpuCycle::MAX_UNCONFIRMED
            && median(steps.iter().copied())? < 5 * MILLISECOND
            && steps.iter().all(|&step| step < 100 * MILLISECOND);
        is_one_sample.then_some(GpuCycle { gpus: rows.len(), ..GpuCycle::SINGLE })
    })
}

/// The shortest cycle in which different models come round.
fn cycle_by_names(rows: &[&Row]) -> Option<GpuCycle> {
    let repeats_after = |gpus: &usize| rows.iter().zip(&rows[*gpus..]).all(|(row, later)| row.name == later.name);
    let gpus = (1..=rows.len().min(GpuCycle::MAX_UNCONFIRMED)).find(repeats_after)?;
    (gpus > 1).then_some(GpuCycle { gpus, ..GpuCycle::SINGLE })
}

/// The size of three in four groups of rows. The first and the last may have been cut.
fn usual_size(sizes: &[usize]) -> Option<usize> {
    let [first, inner @ .., last] = sizes else { return None };
    let usual = median(inner.iter().copied()).unwrap_or(*first.max(last));
    let whole = sizes.iter().filter(|&&size| size == usual).count();
    let fitting = whole + [first, last].into_iter().filter(|&&size| size < usual).count();
    // Only a few rows of one GPU fit in a second by chance, and then their number wavers both ways.
    let is_steady =
        4 * fitting >= 3 * sizes.len() && 10 * sizes.iter().filter(|&&size| size > usual).count() <= sizes.len();
    (is_steady && usual <= GpuCycle::MAX_GPUS).then_some(usual)
}

/// The upper median.
fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

/// Whether most rows with a imprecise stamp are not the first of their GPU or process to have that stamp.
fn stamps_are_shared(rows: &[&Row], gpus: usize) -> bool {
    let imprecise: Vec<&Row> = rows.iter().copied().filter(|row| row.has_imprecise_stamp()).collect();
    let with_one_stamp =
        imprecise.chunk_by(|row, next| row.stamp == next.stamp && !(next.opens_sample && next.has_inherited_stamp));
    let firsts = with_one_stamp.map(|rows| {
        let subjects =
            rows.iter().map(|row| (&row.host, row.index, &row.uuid, &row.bus_id, &row.serial, &row.name, row.pid));
        (subjects.collect::<BTreeSet<_>>().len() * gpus).min(rows.len())
    });
    3 * firsts.sum::<usize>() < 2 * imprecise.len()
}

/// The NVIDIA driver's buffer has a fresh value every 20 ms. A poll at that rate repeats each value several times.
fn is_driver_buffer(rows: &[&Row]) -> bool {
    let mut by_gpu = BTreeMap::<_, Vec<(i64, i64)>>::new();
    for row in rows.iter().filter(|row| !["AMD", "Radeon", "Instinct"].iter().any(|word| row.name.contains(word))) {
        let power = row.values.iter().find(|value| value.metric == Metric::POWER);
        if let (Some(Timestamp::Unix(time_us)), Some(Ok(power))) = (row.stamp, power.map(|value| value.value)) {
            by_gpu.entry(row.index).or_default().push((time_us, power));
        }
    }
    let spacings =
        by_gpu.values().flat_map(|samples| samples.windows(2).map(|pair| pair[1].0.saturating_sub(pair[0].0)));
    let after_a_change =
        by_gpu.values().flat_map(|samples| samples.windows(3)).filter(|three| three[0].1 != three[1].1);
    let (changed_again, repeated): (Vec<_>, Vec<_>) = after_a_change.partition(|three| three[1].1 != three[2].1);
    median(spacings).is_some_and(|us| (15 * MILLISECOND..=25 * MILLISECOND).contains(&us))
        && changed_again.len() >= repeated.len()
}
