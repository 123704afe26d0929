//! A GPU of an [`OwnedEngine`](super::OwnedEngine). It keeps its own copy of its names, which may come from a row.

use heapless::String;

use super::inner::DeviceSlot;
use super::phases::MeterMemory;
use crate::phase::{MeterRef, Sensor};
use crate::slices::prefix;
use crate::{Gpu, Meaning};

#[derive(Debug)]
pub(super) struct OwnedDevice<M> {
    numbers: Numbers,
    name: String<64, u8>,
    uuid: String<48, u8>,
    bus_id: String<16, u8>,
    power: Meaning,
    arrays: M,
}

/// Those of a [`Gpu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Numbers {
    /// `None` while the slot is free.
    index: Option<u16>,
    parent: Option<u16>,
    instance: Option<u32>,
    minor: Option<u32>,
}

impl<M: MeterMemory> OwnedDevice<M> {
    pub(super) const FREE: Self = Self {
        numbers: Numbers { index: None, parent: None, instance: None, minor: None },
        name: String::new(),
        uuid: String::new(),
        bus_id: String::new(),
        power: Meaning::Point,
        arrays: M::EMPTY,
    };

    /// Takes what `gpu` tells, and keeps what it leaves unknown. Returns whether the declaration has changed.
    pub(super) fn update(&mut self, gpu: &Gpu<'_>, power: Option<Meaning>) -> bool {
        let numbers = Numbers {
            index: Some(gpu.index),
            parent: gpu.parent.or(self.numbers.parent),
            instance: gpu.instance.or(self.numbers.instance),
            minor: gpu.minor.or(self.numbers.minor),
        };
        let has_changed = (core::mem::replace(&mut self.numbers, numbers) != numbers)
            | replace(&mut self.name, gpu.name)
            | replace(&mut self.uuid, gpu.uuid)
            | replace(&mut self.bus_id, gpu.bus_id);
        self.power = power.unwrap_or(self.power);
        if let Some(mut meter) = self.arrays.meter() {
            meter.set_sensor(Sensor::of(&self.name, self.power));
        }
        has_changed
    }

    /// Whether it is the GPU with this UUID or this address. `None` if that cannot be told.
    pub(super) fn is_known_as(&self, gpu: &Gpu<'_>) -> Option<bool> {
        let compare = |ours: &str, theirs: &str| (!ours.is_empty() && !theirs.is_empty()).then(|| ours == theirs);
        compare(&self.uuid, prefix(gpu.uuid, self.uuid.capacity()))
            .or(compare(&self.bus_id, prefix(gpu.bus_id, self.bus_id.capacity())))
    }
}

/// Keeps as much of `text` as fits, unless it is empty. Returns whether that is a change.
fn replace<const N: usize>(kept: &mut String<N, u8>, text: &str) -> bool {
    let text = prefix(text, N);
    let is_new = !text.is_empty() && kept.as_str() != text;
    if is_new {
        kept.clear();
        _ = kept.push_str(text);
    }
    is_new
}

impl<M: MeterMemory> DeviceSlot for OwnedDevice<M> {
    #[inline]
    fn index(&self) -> Option<u16> {
        self.numbers.index
    }

    fn declaration(&self) -> Option<Gpu<'_>> {
        let Numbers { index, parent, instance, minor } = self.numbers;
        let (name, uuid, bus_id) = (self.name.as_str(), self.uuid.as_str(), self.bus_id.as_str());
        Some(Gpu { name, uuid, bus_id, parent, instance, minor, ..Gpu::new(index?) })
    }

    fn power(&self) -> Meaning {
        self.power
    }

    #[inline(always)] // As `MeterMemory::meter`.
    fn meter(&mut self) -> Option<MeterRef<'_>> {
        self.arrays.meter()
    }
}
