//! Which GPU is which, across inputs.

use std::collections::HashMap;

use gpulse_core::{Gpu, Time};

use super::device::{DeviceStats, Identity};

/// Every GPU of every input, each once.
///
/// A UUID tells a GPU for certain, and so does an index on a named host. With neither, as in most logs, a GPU is taken
/// for an earlier one with its index and model if it starts after that has ended, and otherwise for another machine's.
#[derive(Debug, Default)]
pub(super) struct GpuRegistry {
    pub(super) devices: Vec<DeviceStats>,
    known: HashMap<String, usize>,
    /// From this input's indices to positions in `devices`.
    positions: Vec<Option<usize>>,
    /// The positions of this input's devices.
    pub(super) present: Vec<usize>,
    /// GPUs that this input has declared and not yet sampled. Who they are may turn on when they start.
    waiting: Vec<Identity>,
    pub(super) input: usize,
    pub(super) host: String,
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
        for (known, declared) in [(&mut identity.uuid, gpu.uuid), (&mut identity.name, gpu.name)] {
            if known.is_empty() {
                known.push_str(declared);
            }
        }
        identity.parent = identity.parent.or(gpu.parent);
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
        let is_certain = !identity.uuid.is_empty() || !self.host.is_empty();
        let key = if identity.uuid.is_empty() {
            format!("{}/{index}/{}", self.host, identity.name)
        } else {
            identity.uuid.clone()
        };
        let follows = |position: usize| time.is_some_and(|time| self.devices[position].extent().end <= time);
        let same = self
            .known
            .get(&key)
            .copied()
            .filter(|&position| !self.present.contains(&position) && (is_certain || follows(position)));
        let position = same.unwrap_or(self.devices.len());
        if same.is_none() {
            self.devices.push(DeviceStats::new(identity, self.input));
            self.known.insert(key, position);
        }
        self.positions.resize(self.positions.len().max(usize::from(index) + 1), None);
        self.positions[usize::from(index)] = Some(position);
        self.present.push(position);
        position
    }

    /// Registers the GPUs that were declared and never sampled.
    pub(super) fn register_waiting(&mut self) {
        while let Some(index) = self.waiting.last().map(|identity| identity.index) {
            self.identify(index, None);
        }
    }

    /// Forgets this input's indices, and returns each with the position of its device.
    pub(super) fn end_input(&mut self) -> Vec<(u16, usize)> {
        self.register_waiting();
        for position in std::mem::take(&mut self.present) {
            let parent = self.devices[position].identity.parent.and_then(|index| self.position(index));
            let parent = parent.filter(|&parent| self.devices[parent].identity.parent.is_none());
            let device = &mut self.devices[position];
            device.parent = device.parent.or(parent);
        }
        self.host.clear();
        self.input += 1;
        (0..=u16::MAX).zip(self.positions.drain(..)).filter_map(|(index, position)| Some((index, position?))).collect()
    }
}
