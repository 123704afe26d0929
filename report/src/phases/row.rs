//! What the table says of one name.

use gpulse_core::Time;
use gpulse_core::phase::Method;
use gpulse_core::stats::Span;
use serde::{Serialize, Serializer};

use super::names::UNMARKED_NAME;
use crate::numbers::{rounded, sum_known};

/// A bound over this share of the energy is flagged.
const WIDE_BOUND: f64 = 0.2;

/// All the occurrences of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhaseRow {
    /// The name, or `(unmarked)` for the time outside every phase.
    pub name: String,
    /// How many occurrences there were.
    pub count: u64,
    /// The time in which at least one was open.
    pub seconds: f64,
    /// Their lengths added up, which is more than `seconds` if they overlapped.
    pub summed_seconds: f64,
    /// The energy of the GPUs in that time, that of nested phases included. `None` if they have no power.
    pub energy_j: Option<f64>,
    /// How far the truth may lie from that. It is meant to hold at least nine times in ten.
    pub energy_error_j: Option<f64>,
    /// The energy of one occurrence, on average. One that a window cuts counts by the share of its time that is left.
    pub energy_each_j: Option<f64>,
    /// The mean power of all those GPUs together.
    pub mean_w: Option<f64>,
    /// How the energy was found; with several GPUs, the way that tells least.
    #[serde(serialize_with = "method_name")]
    pub method: Option<Method>,
    /// Whether the bound is over a fifth of the energy, so that the name cannot be told well from others.
    pub unresolved: bool,
    /// Whether occurrences overlapped on one GPU, so that the energy of each is an equal share: an estimate.
    pub overlapped: bool,
    /// How many never ended, and are taken to last until the end of the stream.
    pub left_open: u64,
    /// The part of `seconds` for which there is no power. It is in the bound, and in the energy only if it is all.
    pub uncovered_seconds: f64,
    /// The items of work, if any were counted.
    pub items: Option<u64>,
    /// The energy for each.
    pub energy_per_item_j: Option<f64>,
    /// The mean of `gpu_util`, if its samples can tell this name from others.
    pub gpu_util: Option<f64>,
    /// The highest `mem_used` of any one GPU that was sampled while the name was open.
    pub peak_mem_used: Option<i64>,
    /// On a GPU that others used too, the job's share of the energy by its share of SM use.
    pub estimated_energy_share_j: Option<f64>,
    /// Each GPU's part.
    pub gpus: Vec<PhaseOnGpu>,
    /// Whether it came from a list, and so is the same phase in every stream.
    #[serde(skip)]
    pub(super) is_listed: bool,
    /// By how much each uncovered second has widened the bound.
    #[serde(skip)]
    pub(super) uncovered_w: f64,
    /// `count`, with each occurrence that a window cuts as a fraction.
    #[serde(skip)]
    pub(super) whole_count: f64,
    /// For how long it was open since an end of it may have been lost to damage.
    #[serde(skip)]
    pub(super) doubtful_s: f64,
}

/// One GPU's part in a [`PhaseRow`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhaseOnGpu {
    /// The GPU's index in its stream.
    pub gpu: u16,
    /// The time in which the name was open on it.
    pub seconds: f64,
    /// Its energy in that time.
    pub energy_j: f64,
    /// The bound on that.
    pub energy_error_j: f64,
    /// The time that its stream covers. Among several streams: which GPU it is, and which task marked the phase.
    #[serde(skip)]
    pub(super) span: Span,
    #[serde(skip)]
    pub(super) device: Option<usize>,
    #[serde(skip)]
    pub(super) task: Option<usize>,
    /// When its memory first reached the name's peak, and for how long it was stalled while the name was open.
    #[serde(skip)]
    pub(super) peak_at: Option<Time>,
    #[serde(skip)]
    pub(super) stalled_s: f64,
}

impl PhaseOnGpu {
    /// The share of its stream's time in which `other` has the same GPU.
    fn share_within(&self, other: &Self) -> f64 {
        let common_us = self.span.overlap(other.span).duration_us();
        let is_same_gpu = self.device.is_some() && self.device == other.device;
        if is_same_gpu && common_us > 0 { common_us as f64 / self.span.duration_us() as f64 } else { 0.0 }
    }
}

fn method_name<S: Serializer>(method: &Option<Method>, serializer: S) -> Result<S::Ok, S::Error> {
    method.map(Method::name).serialize(serializer)
}

impl PhaseRow {
    /// Whether this is the row for the time outside every phase.
    pub fn is_unmarked(&self) -> bool {
        self.name == UNMARKED_NAME
    }

    /// Works out the figures that follow from the others.
    pub(super) fn derive(&mut self) {
        let covered_s = Some(self.seconds - self.uncovered_seconds).filter(|&s| s > 0.0).unwrap_or(self.seconds);
        let per = |divisor: f64| self.energy_j.filter(|_| divisor > 0.0).map(|energy_j| energy_j / divisor);
        // With phases tied to GPUs, each GPU has unmarked time of its own.
        let each_w = self.gpus.iter().filter(|gpu| gpu.seconds > 0.0).map(|gpu| Some(gpu.energy_j / gpu.seconds));
        let is_uneven = self.is_unmarked() && self.gpus.iter().any(|gpu| gpu.seconds > 1.1 * self.seconds + 0.01);
        self.mean_w = if is_uneven { sum_known(each_w) } else { per(covered_s).map(rounded) };
        self.energy_each_j = per(self.whole_count).map(rounded);
        self.energy_per_item_j = per(self.items.unwrap_or(0) as f64);
        self.unresolved = self.energy_j.zip(self.energy_error_j).is_some_and(|(j, error_j)| error_j > WIDE_BOUND * j);
    }

    pub(super) fn merge(&mut self, mut other: Self, are_concurrent: bool) {
        let is_same = self.is_listed && other.is_listed;
        if other.is_repeat_of(self, is_same) {
            return;
        } else if self.is_repeat_of(&other, is_same) {
            return *self = other;
        }
        other.leave_out_time_of(self, is_same);
        if is_same && !are_concurrent {
            // One stream has guessed at, or left out, the part that the other has seen.
            if self.method == Some(Method::Extrapolated) {
                return *self = other;
            } else if other.method == Some(Method::Extrapolated) {
                return;
            }
            let uncovered_s = (self.uncovered_seconds + other.uncovered_seconds - self.seconds).max(0.0);
            self.set_uncovered(uncovered_s);
            other.set_uncovered(0.0);
        }
        let join = |a: f64, b: f64| if are_concurrent || is_same { a.max(b) } else { rounded(a + b) };
        let add = |a: u64, b: u64| if is_same { a.max(b) } else { a.saturating_add(b) };
        let (own_s, other_s) = (self.gpu_seconds(), other.gpu_seconds());
        self.gpu_util = match (self.gpu_util, other.gpu_util) {
            (Some(a), Some(b)) => Some(rounded((a * own_s + b * other_s) / (own_s + other_s))),
            (a, b) => a.or(b),
        };
        if self.estimated_energy_share_j.or(other.estimated_energy_share_j).is_some() {
            let shares = [&*self, &other].map(|row| row.estimated_energy_share_j.or(row.energy_j));
            self.estimated_energy_share_j = sum_known(shares);
        }
        self.count = add(self.count, other.count);
        self.whole_count =
            if is_same { self.whole_count.max(other.whole_count) } else { self.whole_count + other.whole_count };
        self.left_open = add(self.left_open, other.left_open);
        self.items = [self.items, other.items].into_iter().flatten().reduce(add);
        self.seconds = join(self.seconds, other.seconds);
        self.uncovered_seconds = join(self.uncovered_seconds, other.uncovered_seconds);
        self.summed_seconds =
            if is_same { self.summed_seconds } else { rounded(self.summed_seconds + other.summed_seconds) };
        self.energy_j = sum_known([self.energy_j, other.energy_j]);
        self.energy_error_j = sum_known([self.energy_error_j, other.energy_error_j]);
        self.uncovered_w += if are_concurrent { other.uncovered_w } else { 0.0 };
        self.method = self.method.max(other.method);
        self.overlapped |= other.overlapped;
        self.peak_mem_used = self.peak_mem_used.max(other.peak_mem_used);
        self.gpus.extend(other.gpus);
        self.derive();
    }

    /// Whether `other` has the same marks on the same GPUs, for all of its time.
    fn is_repeat_of(&self, other: &Self, is_listed: bool) -> bool {
        let is_within = |mine: &PhaseOnGpu| {
            other.gpus.iter().any(|theirs| mine.share_within(theirs) >= 1.0 && (is_listed || mine.task == theirs.task))
        };
        !self.gpus.is_empty() && self.gpus.iter().all(is_within)
    }

    /// Leaves out the energy of the time in which `other` has the same GPU. How much falls in that time is an estimate.
    fn leave_out_time_of(&mut self, other: &Self, is_listed: bool) {
        for mine in &mut self.gpus {
            let closest = other.gpus.iter().max_by(|a, b| mine.share_within(a).total_cmp(&mine.share_within(b)));
            let Some((share, theirs)) = closest.map(|it| (mine.share_within(it), it)).filter(|it| it.0 > 0.0) else {
                continue;
            };
            let common_j = (share * mine.energy_j).min(theirs.energy_j);
            // Two tasks may have had the name open at different times.
            let doubt_j = if is_listed || mine.task == theirs.task {
                common_j.max(mine.energy_j - common_j)
            } else {
                mine.energy_j
            };
            mine.energy_j = rounded(mine.energy_j - common_j);
            mine.energy_error_j = rounded(mine.energy_error_j + doubt_j.min(theirs.energy_j));
            self.energy_j = self.energy_j.map(|energy_j| energy_j - common_j);
            self.energy_error_j = self.energy_error_j.map(|error_j| error_j + doubt_j.min(theirs.energy_j));
        }
    }

    fn set_uncovered(&mut self, seconds: f64) {
        let covered_j = (self.uncovered_seconds - seconds) * self.uncovered_w;
        let least_j = 0.02 * self.energy_j.unwrap_or(0.0);
        self.energy_error_j = self.energy_error_j.map(|error_j| (error_j - covered_j).max(least_j));
        self.uncovered_seconds = rounded(seconds);
    }

    fn gpu_seconds(&self) -> f64 {
        self.gpus.iter().map(|gpu| gpu.seconds).sum::<f64>().max(self.seconds).max(f64::MIN_POSITIVE)
    }
}
