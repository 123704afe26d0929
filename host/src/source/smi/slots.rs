//! Which slot a child's rows are of.

use gpulse_core::Gpu;

#[derive(Clone, Debug)]
pub(super) struct SlotMap {
    /// By slot; empty if unknown.
    uuids: Vec<String>,
    /// By slot, the index under which the present child prints it.
    indices: Vec<Option<u16>>,
}

impl SlotMap {
    pub(super) fn new(uuids: Vec<String>) -> Self {
        Self { indices: vec![None; uuids.len()], uuids }
    }

    pub(super) fn len(&self) -> usize {
        self.uuids.len()
    }

    /// A GPU goes by its UUID, since a new child numbers them afresh once one has dropped out.
    pub(super) fn declare(&mut self, gpu: &Gpu<'_>) {
        self.indices.iter_mut().filter(|index| **index == Some(gpu.index)).for_each(|index| *index = None);
        let same_index = usize::from(gpu.index);
        let could_be = |uuid: &String| uuid.is_empty() || gpu.uuid.is_empty() || uuid == gpu.uuid;
        let by_uuid = || self.uuids.iter().position(|uuid| !uuid.is_empty() && uuid == gpu.uuid);
        let slot = self.uuids.get(same_index).filter(|uuid| could_be(uuid)).map(|_| same_index).or_else(by_uuid);
        if let Some(slot) = slot {
            self.indices[slot] = Some(gpu.index);
        }
    }

    pub(super) fn of(&self, index: u16) -> Option<usize> {
        self.indices.iter().position(|&known| known == Some(index))
    }
}
