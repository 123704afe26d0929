//! Which cards there are. Nothing that is read here wakes one.

use std::path::{Path, PathBuf};

use super::attribute::{field, numbered, text};

pub(super) const DRM_CLASS: &str = "class/drm";

/// A card that amdgpu drives.
#[derive(Clone, Debug)]
pub(super) struct CardInfo {
    /// Its `cardN` folder.
    pub(super) folder: PathBuf,
    /// That N, which may change when the driver is loaded again.
    pub(super) minor: u32,
    pub(super) bus_id: String,
    /// The PCI device id, which tells the chip.
    pub(super) chip: Option<u16>,
    /// As ROCm spells it; empty if the card has no serial number.
    pub(super) uuid: String,
    pub(super) name: String,
}

/// The cards, in order of PCI address.
pub(super) fn cards(sysfs: &Path) -> std::io::Result<Vec<CardInfo>> {
    let folders = numbered(&sysfs.join(DRM_CLASS), "card", "")?;
    let mut cards: Vec<_> = folders.into_iter().filter_map(|(minor, folder)| CardInfo::of(folder, minor)).collect();
    // A domain may have more than four digits.
    cards.sort_by_key(|card| (card.bus_id.len(), card.bus_id.clone()));
    cards.dedup_by(|later, first| later.bus_id == first.bus_id);
    Ok(cards)
}

impl CardInfo {
    /// `None` for another driver's card, and for the further partitions of an MI300, which have no PCI address.
    fn of(folder: PathBuf, minor: u32) -> Option<Self> {
        let device_text = |name| text(&folder.join("device").join(name));
        let uevent = device_text("uevent")?;
        field::<String>(&uevent, "DRIVER=").filter(|driver| driver == "amdgpu")?;
        let pci_id: String = field(&uevent, "PCI_ID=").unwrap_or_default();
        let serial = device_text("unique_id").and_then(|id| u64::from_str_radix(id.trim_start_matches("0x"), 16).ok());
        Some(Self {
            bus_id: field(&uevent, "PCI_SLOT_NAME=")?,
            chip: pci_id.split_once(':').and_then(|(_, device)| u16::from_str_radix(device, 16).ok()),
            uuid: serial.filter(|&serial| serial != 0).map(|serial| format!("GPU-{serial:016x}")).unwrap_or_default(),
            name: device_text("product_name").unwrap_or_else(|| format!("AMD GPU {pci_id}").trim_end().into()),
            minor,
            folder,
        })
    }

    /// This card as it is listed now. One with no UUID is known by its address and chip.
    pub(super) fn find_among(&self, cards: &[Self]) -> Option<Self> {
        let is_here = |card: &&Self| card.bus_id == self.bus_id && card.chip == self.chip;
        if self.uuid.is_empty() {
            return cards.iter().find(is_here).cloned();
        }
        let mut same_uuid = cards.iter().filter(|card| card.uuid == self.uuid);
        same_uuid.clone().find(is_here).or_else(|| same_uuid.next()).cloned()
    }

    /// Whether it is a die of an MI210, MI250 or MI250X.
    pub(super) fn is_mi200(&self) -> bool {
        matches!(self.chip, Some(0x7408 | 0x740C | 0x740F))
    }
}
