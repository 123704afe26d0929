//! Queues marks until all earlier ones have arrived, and yields them in order of time.

use std::collections::VecDeque;

use gpulse_core::{Edge, Mark, Time};

use super::list::PhaseList;
use super::names::Names;

/// A [`Mark`] in Unix time, packed because 15 s of them may wait.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueuedMark {
    pub(super) time: Time,
    pub(super) id: u64,
    pub(super) items: u64,
    pub(super) writer: u32,
    /// `None` for an end.
    pub(super) begins: Option<u16>,
    pub(super) gpu: Option<u16>,
}

impl QueuedMark {
    pub(super) fn new(mark: &Mark<'_>, time: Time, names: &mut Names) -> Self {
        let begins = (mark.edge == Edge::Begin).then(|| names.number(mark.name));
        Self { time, id: mark.id, items: mark.items, writer: mark.writer, begins, gpu: mark.gpu }
    }
}

#[derive(Debug)]
pub(super) struct MarkQueue {
    /// In order of time, and among equal times in the order of arrival.
    sorted: VecDeque<QueuedMark>,
    fresh: Vec<QueuedMark>,
    list: PhaseList,
    list_position: usize,
}

impl MarkQueue {
    pub(super) fn new(list: PhaseList) -> Self {
        Self { sorted: VecDeque::new(), fresh: Vec::new(), list, list_position: 0 }
    }

    pub(super) fn list(&self) -> &PhaseList {
        &self.list
    }

    pub(super) fn push(&mut self, mark: QueuedMark) {
        self.fresh.push(mark);
    }

    /// Sorts in the marks that have come since the last call.
    pub(super) fn sort(&mut self) {
        let Some(earliest) = self.fresh.iter().map(|mark| mark.time).min() else { return };
        let overtaken = self.sorted.partition_point(|mark| mark.time <= earliest);
        self.fresh.splice(..0, self.sorted.drain(overtaken..));
        self.fresh.sort_by_key(|mark| mark.time);
        self.sorted.extend(self.fresh.drain(..));
    }

    /// The time up to which marks must go for no more than `count` to be left.
    pub(super) fn time_leaving(&self, count: usize) -> Option<Time> {
        self.sorted.get(self.sorted.len().checked_sub(count + 1)?).map(|mark| mark.time)
    }

    /// The earliest sorted or listed mark, if it is no later than `horizon`.
    pub(super) fn pop(&mut self, horizon: Time, names: &mut Names) -> Option<QueuedMark> {
        let own = self.sorted.front().map(|mark| mark.time).filter(|&time| time <= horizon);
        let listed = self.list.nth_mark(self.list_position).filter(|mark| mark.time <= own.unwrap_or(horizon));
        let Some(mark) = listed else {
            return own.and_then(|_| self.sorted.pop_front());
        };
        self.list_position += 1;
        Some(QueuedMark::new(&mark, mark.time, names))
    }
}
