//! Whether two inputs are of one machine, where no UUID and no host says so.

use gpulse_core::stats::Span;
use gpulse_core::{Origin, Time};

use super::device::{DeviceStats, Identity};
use crate::options::Machines;
use crate::summary::Assumption;

/// What the input that is being read says of itself.
#[derive(Debug, Default)]
pub(super) struct InputOrigin {
    /// Its position among the inputs.
    pub(super) input: usize,
    pub(super) host: String,
    pub(super) is_recording: bool,
    /// What was sampled, or the kind of log.
    source: String,
    has_relative_times: bool,
}

impl InputOrigin {
    /// That of the input after this one, before it has said anything.
    pub(super) fn next(&self) -> Self {
        Self { input: self.input + 1, ..Self::default() }
    }

    pub(super) fn note(&mut self, origin: &Origin<'_>) {
        origin.host.clone_into(&mut self.host);
        origin.source_name().clone_into(&mut self.source);
        self.has_relative_times = origin.has_relative_times();
    }
}

/// The inputs that have held one device.
#[derive(Debug, Default)]
pub(super) struct History {
    /// From the start of the first to the end of the last.
    pub(super) span: Span,
    sources: Vec<String>,
    has_host: bool,
    /// Whether their times are relative; `None` if they have no times.
    has_relative_times: Option<bool>,
}

impl History {
    pub(super) fn add(&mut self, origin: &InputOrigin, time: Option<Time>) {
        if !self.sources.contains(&origin.source) {
            self.sources.push(origin.source.clone());
        }
        self.has_host |= !origin.host.is_empty();
        self.has_relative_times = self.has_relative_times.or(time.map(|_| origin.has_relative_times));
    }
}

/// How a GPU stands to an earlier one that it may be. The closest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    /// Another kind of log has it over the same time, as when pmon runs beside a query.
    Complements,
    /// It starts after that one has ended.
    Continues,
    /// The same kind of log has it over the same time, or their times cannot be compared.
    Conflicts,
}

impl Relation {
    pub(super) fn is_same_gpu(self) -> bool {
        self != Self::Conflicts
    }

    /// What the report should say of it.
    pub(super) fn assumption(self, inputs: [usize; 2]) -> Option<Assumption> {
        (self != Self::Continues).then_some(Assumption { inputs, is_one_machine: self.is_same_gpu() })
    }
}

/// Among earlier devices with its index, the one that a GPU which starts at `time` is closest to.
pub(super) fn closest<'a>(
    candidates: impl Iterator<Item = (usize, &'a DeviceStats, &'a History)>,
    gpu: &Identity,
    origin: &InputOrigin,
    time: Option<Time>,
    machines: Machines,
) -> Option<(usize, Relation)> {
    let relation = |device: &DeviceStats, history: &History| {
        let is_told_apart = !gpu.uuid.is_empty() && !device.identity.uuid.is_empty()
            || !origin.host.is_empty() && history.has_host
            || !may_be_one_model(&gpu.name, &device.identity.name);
        let comparable = time.filter(|_| history.has_relative_times == Some(origin.has_relative_times));
        match (machines, comparable) {
            _ if is_told_apart => None,
            (Machines::Separate, _) => None,
            (Machines::One, _) => Some(Relation::Complements),
            (_, Some(time)) if history.span.end <= time => Some(Relation::Continues),
            (_, Some(_)) if !history.sources.contains(&origin.source) => Some(Relation::Complements),
            _ => Some(Relation::Conflicts),
        }
    };
    let related = candidates.filter_map(|(position, device, history)| Some((position, relation(device, history)?)));
    related.min_by_key(|&(_, relation)| relation)
}

/// Some logs name no model, and the table cuts a long name short.
fn may_be_one_model(a: &str, b: &str) -> bool {
    let is_start_of = |cut: &str, whole: &str| cut.strip_suffix("...").is_some_and(|start| whole.starts_with(start));
    a == b || a.is_empty() || b.is_empty() || is_start_of(a, b) || is_start_of(b, a)
}
