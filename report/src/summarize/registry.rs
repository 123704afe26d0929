//! Which GPU is which, across inputs.

use std::collections::HashMap;

use gpulse_core::stats::Span;
use gpulse_core::{Gpu, Time};

use super::device::{DeviceStats, Identity};
use super::machines::{self, History, InputOrigin};
use super::offsets::Offsets;
use crate::options::Machines;
use crate::summary::Assumption;

/// Every GPU of every input, each once.
///
/// A UUID tells a GPU for certain, and so does an index on a named host. Most logs have neither: see [`machines`].
///
/// [`machines`]: super::machines
#[derive(Debug, Default)]
pub(super) struct GpuRegistry {
    pub(super) devices: Vec<DeviceStats>,
    /// For each device, the inputs that have held it.
    histories: Vec<History>,
    /// The devices by UUID and by host, and the whole GPUs by index.
    known: HashMap<String, usize>,
    by_index: HashMap<u16, Vec<usize>>,
    /// From this input's indices to positions in `devices`.
    positions: Vec<Option<usize>>,
    /// The positions of this input's devices.
    pub(super) present: Vec<usize>,
    /// GPUs that this input has declared and not yet sampled. Who they are may turn on when they start.
    waiting: Vec<Identity>,
    pub(super) origin: InputOrigin,
    pub(super) machines: Machines,
    pub(super) assumptions: Vec<Assumption>,
    /// Whether the devices of the inputs that have ended are not all of one machine's first input.
    pub(super) has_many_machines: bool,
    /// Whether a GPU has come with no host, so that which one it is may be a guess.
    has_unknown_host: bool,
}

impl GpuRegistry {
    pub(super) fn declare(&mut self, gpu: Gpu<'_>) {
        let identity = match self.position(gpu.index) {
            Some(position) => &mut self.devices[position].identity,
            None => {
                let position =
                    self.waiting.iter().position(|known| known.index == gpu.index).unwrap_or(self.waiting.len());
                if position == self.waiting.len() {
                    self.waiting.push(Identity { index: gpu.index, ..Identity::default() });
                }
                &mut self.waiting[position]
            }
        };
        identity.learn(gpu.uuid, gpu.name, gpu.parent);
    }

    /// The position of a GPU that this input has sampled.
    #[inline]
    pub(super) fn position(&self, index: u16) -> Option<usize> {
        *self.positions.get(usize::from(index))?
    }

    pub(super) fn is_declared(&self, index: u16) -> bool {
        self.position(index).is_some() || self.waiting.iter().any(|known| known.index == index)
    }

    /// The position of a GPU, which is found or made if `time` is its first in this input.
    #[inline]
    pub(super) fn register(&mut self, index: u16, time: Option<Time>) -> usize {
        self.position(index).unwrap_or_else(|| self.identify(index, time))
    }

    #[cold]
    fn identify(&mut self, index: u16, time: Option<Time>) -> usize {
        let identity = match self.waiting.iter().position(|known| known.index == index) {
            Some(position) => self.waiting.swap_remove(position),
            None => Identity { index, ..Identity::default() },
        };
        let key = match (identity.uuid.as_str(), self.origin.host.as_str()) {
            ("", "") => None,
            ("", host) => Some(format!("{host}/{index}/{}", identity.name)),
            (uuid, _) => Some(uuid.to_owned()),
        };
        self.has_unknown_host |= self.origin.host.is_empty();
        let certain = key.as_ref().and_then(|key| self.known.get(key).copied());
        let certain = certain.filter(|position| !self.present.contains(position));
        let position = certain.or_else(|| self.guess(&identity, time)).unwrap_or(self.devices.len());
        match self.devices.get_mut(position) {
            Some(device) => device.identity.learn(&identity.uuid, &identity.name, identity.parent),
            None => {
                self.by_index.entry(index).or_default().push(position);
                self.devices.push(DeviceStats::new(identity, self.origin.input));
                self.histories.push(History::default());
            }
        }
        if self.origin.is_recording {
            self.devices[position].energy.totals.shares.get_or_insert_default();
        }
        self.histories[position].add(&self.origin, time);
        self.known.extend(key.map(|key| (key, position)));
        self.positions.resize(self.positions.len().max(usize::from(index) + 1), None);
        self.positions[usize::from(index)] = Some(position);
        self.present.push(position);
        position
    }

    /// The earlier device that a GPU with no certain match is taken for, if any.
    fn guess(&mut self, identity: &Identity, time: Option<Time>) -> Option<usize> {
        let same_index = self.by_index.get(&identity.index)?.iter().filter(|position| !self.present.contains(position));
        let candidates = same_index.map(|&position| (position, &self.devices[position], &self.histories[position]));
        let (position, relation) = machines::closest(candidates, identity, &self.origin, time, self.machines)?;
        let inputs = [self.devices[position].input, self.origin.input];
        let assumption = relation.assumption(inputs).filter(|_| self.machines == Machines::Guessed);
        self.assumptions.extend(assumption.filter(|assumption| self.assumptions.last() != Some(assumption)));
        relation.is_same_gpu().then_some(position)
    }

    /// The device on which the power of this one is counted.
    #[inline]
    pub(super) fn whole(&self, position: usize) -> usize {
        let DeviceStats { parent, identity, .. } = &self.devices[position];
        parent.or_else(|| self.position(identity.parent?)).unwrap_or(position)
    }

    /// Registers the GPUs that were declared and never sampled.
    pub(super) fn register_waiting(&mut self) {
        while let Some(index) = self.waiting.last().map(|identity| identity.index) {
            self.identify(index, None);
        }
    }

    /// Whether none of the GPUs of `other` could be taken for one of these.
    pub(super) fn is_apart_from(&self, other: &Self) -> bool {
        !self.has_unknown_host && !other.has_unknown_host && other.known.keys().all(|key| !self.known.contains_key(key))
    }

    /// Takes GPUs that are [apart from](Self::is_apart_from) these. Both have ended their inputs.
    pub(super) fn append(&mut self, other: Self, offsets: Offsets) {
        for mut device in other.devices {
            device.input += offsets.inputs;
            device.parent = device.parent.map(|parent| parent + offsets.devices);
            if let Some(shares) = &mut device.energy.totals.shares {
                shares.renumber(offsets.processes);
            }
            self.has_many_machines |= device.input > 0;
            self.by_index.entry(device.identity.index).or_default().push(self.devices.len());
            self.devices.push(device);
        }
        self.histories.extend(other.histories);
        self.known.extend(other.known.into_iter().map(|(key, position)| (key, position + offsets.devices)));
        self.origin.input += other.origin.input;
    }

    /// From the start of the first input that has held a device to the end of the last.
    pub(super) fn span_of_inputs(&self, device: usize) -> Span {
        self.histories[device].span
    }

    /// Forgets the indices of this input, which lasted for `span`, and returns each with the position of its device.
    pub(super) fn end_input(&mut self, span: Span) -> Vec<(u16, usize)> {
        self.register_waiting();
        // An input that names no host is of the machine on which one of its GPUs was seen before.
        let first = self.present.iter().map(|&position| self.devices[position].input).min();
        let machine = first.filter(|_| self.origin.host.is_empty()).unwrap_or(self.origin.input);
        for position in std::mem::take(&mut self.present) {
            let parent = self.devices[position].identity.parent.and_then(|index| self.position(index));
            let parent = parent.filter(|&parent| self.devices[parent].identity.parent.is_none());
            self.histories[position].span = self.histories[position].span.hull(span);
            let device = &mut self.devices[position];
            device.parent = device.parent.or(parent);
            device.input = device.input.min(machine);
            self.has_many_machines |= device.input > 0;
        }
        self.origin = self.origin.next();
        (0..=u16::MAX).zip(self.positions.drain(..)).filter_map(|(index, position)| Some((index, position?))).collect()
    }
}
