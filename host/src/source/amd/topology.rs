//! The GPUs as KFD, the driver's half that ROCm talks to, lists them.

use std::path::Path;

use super::attribute::{field, numbered, text};
use super::discovery::CardInfo;

/// A whole card, or one partition of it.
#[derive(Clone, Debug)]
pub(super) struct Node {
    /// The PCI address of its card.
    pub(super) bus_id: String,
    /// What the files of a KFD process call it.
    pub(super) gpu_id: u32,
    pub(super) compute_units: Option<u64>,
}

/// The nodes of these cards, in ROCm's order. KFD hides those that our cgroup may not use, from us as from ROCm.
pub(super) fn nodes(sysfs: &Path, cards: &[CardInfo]) -> Vec<Node> {
    let folders = numbered(&sysfs.join("class/kfd/kfd/topology/nodes"), "", "").unwrap_or_default();
    folders.iter().filter_map(|(_, folder)| node(folder, cards)).collect()
}

fn node(folder: &Path, cards: &[CardInfo]) -> Option<Node> {
    let gpu_id = text(&folder.join("gpu_id"))?.parse().ok().filter(|&id| id != 0)?;
    let properties = text(&folder.join("properties"))?;
    let property = |key| field::<u64>(&properties, key);
    let (domain, location) = (property("domain ").unwrap_or(0), property("location_id ")?);
    let card_at = |function: u64| {
        let bus_id = format!("{domain:04x}:{:02x}:{:02x}.{function}", location >> 8, location >> 3 & 0x1F);
        cards.iter().find(|card| card.bus_id.eq_ignore_ascii_case(&bus_id))
    };
    // A partition has its own number in place of the PCI function.
    let card = card_at(location & 7).or_else(|| card_at(0))?;
    let compute_units =
        property("simd_count ").zip(property("simd_per_cu ")).and_then(|(all, each)| all.checked_div(each));
    Some(Node { bus_id: card.bus_id.clone(), gpu_id, compute_units })
}
