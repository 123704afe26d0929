//! When one GPU was held, by whom, and whether they used it.

use std::collections::HashMap;

use gpulse_core::stats::{Segment, Span};
use gpulse_core::{Metric, SECOND, Time};

use super::accounts::{AccountId, Accounts};
use crate::idle::{HELD_BYTES, is_idle_throughout};
use crate::spans::SpanSet;

/// Processes are listed once a second, so a GPU may be in use for a moment before its process is seen.
const SHORTEST_UNLISTED_US: i64 = 2 * SECOND;

/// When a utilisation was known, and when it was not idle.
#[derive(Debug, Default)]
struct Activity {
    known: SpanSet,
    busy: SpanSet,
}

impl Activity {
    fn add(&mut self, utilisation: &Segment) {
        self.known.insert(utilisation.span);
        if !is_idle_throughout(utilisation) {
            self.busy.insert(utilisation.span);
        }
    }

    fn forget_before(&mut self, time: Time) {
        self.known.forget_before(time);
        self.busy.forget_before(time);
    }
}

/// The times of one account's processes.
#[derive(Debug, Default)]
struct Holder {
    held: SpanSet,
    sm_use: Activity,
}

/// It keeps only the recent times, which have not been charged yet.
#[derive(Debug, Default)]
pub(super) struct GpuTimes {
    holders: HashMap<AccountId, Holder>,
    utilisation: Activity,
    /// When its memory or utilisation was known, and when much of its memory was in use.
    recorded: SpanSet,
    filled: SpanSet,
    /// All that has been charged. No instant is charged twice.
    charged: SpanSet,
    pub(super) charged_us: i64,
}

impl GpuTimes {
    pub(super) fn add_of_gpu(&mut self, metric: Metric, segment: &Segment) {
        match metric {
            Metric::GPU_UTIL => self.utilisation.add(segment),
            Metric::MEM_USED if segment.first.min(segment.last) >= HELD_BYTES => _ = self.filled.insert(segment.span),
            Metric::MEM_USED => {}
            _ => return,
        }
        self.recorded.insert(segment.span);
    }

    pub(super) fn add_of_process(&mut self, account: AccountId, metric: Metric, segment: &Segment) {
        let holder = self.holders.entry(account).or_default();
        holder.held.insert(segment.span);
        if metric == Metric::PROCESS_SM_UTIL {
            holder.sm_use.add(segment);
        }
    }

    pub(super) fn has_uncharged(&self) -> bool {
        !self.holders.is_empty() || !self.recorded.extent().is_empty()
    }

    /// Charges the times within `window` and before `end`. Returns those in which it was in use with no process listed.
    pub(super) fn charge(&mut self, window: Span, end: Time, accounts: &mut Accounts) -> SpanSet {
        let due: SpanSet = self.charged.free_within(window.overlap(Span { start: Time::MIN, end })).collect();
        let held: SpanSet = self.holders.values().flat_map(|holder| holder.held.iter()).collect();
        let in_use = self.utilisation.busy.union(&self.filled).without(&held);
        let unlisted: SpanSet = in_use.iter().filter(|span| span.duration_us() >= SHORTEST_UNLISTED_US).collect();
        let unlisted = unlisted.intersection(&due);
        unlisted.iter().for_each(|span| _ = self.holders.entry(AccountId::UNKNOWN).or_default().held.insert(span));

        for (&account, holder) in &self.holders {
            let held = holder.held.intersection(&due);
            // As in `is_process_idle`: by its own use of the SMs, or failing that by the GPU's being idle.
            let Activity { known, busy } = &holder.sm_use;
            let idle = known.union(&self.utilisation.known.without(&self.utilisation.busy)).without(busy);
            let idle_us = held.intersection(&idle).duration_us();
            let is_known = idle_us > 0 || held.intersection(&known.union(&self.utilisation.known)).duration_us() > 0;
            accounts.get_mut(account).charge(held.duration_us(), is_known.then_some(idle_us));
        }
        let recorded = self.recorded.union(&held).intersection(&due);
        let vacant_us = recorded.without(&held).without(&unlisted).duration_us();
        accounts.get_mut(AccountId::NOBODY).charge(vacant_us, Some(vacant_us));
        self.charged_us = self.charged_us.saturating_add(recorded.duration_us());
        recorded.iter().for_each(|span| _ = self.charged.insert(span));
        self.forget_before(end);
        unlisted
    }

    fn forget_before(&mut self, time: Time) {
        self.holders.retain(|_, holder| {
            holder.held.forget_before(time);
            holder.sm_use.forget_before(time);
            !holder.held.extent().is_empty()
        });
        self.utilisation.forget_before(time);
        self.recorded.forget_before(time);
        self.filled.forget_before(time);
    }
}
