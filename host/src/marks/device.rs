//! From a GPU as a job knows it to its index in the recording.
//!
//! Only the writer knows its `CUDA_VISIBLE_DEVICES`, and only the collector knows the GPUs. So the writer turns an
//! ordinal into that variable's entry, a machine-wide index or a UUID, and the collector looks that up.

use std::str::FromStr;

use gpulse_core::Gpu;

/// The GPU that a phase is tied to. Make it once, and use it for many marks.
///
/// ```
/// use gpulse::marks::{Device, phase_on};
///
/// let device: Device = "GPU-8a1c0de5".parse()?;
/// let _forward = phase_on("forward", &device);
/// # Ok::<(), gpulse::marks::DeviceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device(heapless::String<64>);

/// Why there is no such [`Device`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The text is neither a number nor a UUID.
    #[error("'{0}' names no GPU; give a CUDA ordinal such as 0, or a UUID such as GPU-8a1c0de5")]
    Malformed(String),
    /// `CUDA_VISIBLE_DEVICES` has no such entry.
    #[error(
        "there is no CUDA device {ordinal} with CUDA_VISIBLE_DEVICES='{visible}'; ordinals count its entries from 0"
    )]
    NotVisible {
        /// The ordinal that was asked for.
        ordinal: u16,
        /// The variable's value.
        visible: String,
    },
}

impl Device {
    /// The device that CUDA calls `ordinal` in this process, going by `CUDA_VISIBLE_DEVICES`.
    ///
    /// CUDA is not asked. If the machine's GPUs are of several models, its order is sure to be ours only with
    /// `CUDA_DEVICE_ORDER=PCI_BUS_ID`; a UUID is always right.
    pub fn cuda(ordinal: u16) -> Result<Self, DeviceError> {
        Self::among(std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref(), ordinal)
    }

    /// The GPU or MIG instance with this UUID, or with the only one that starts so.
    pub fn uuid(uuid: &str) -> Result<Self, DeviceError> {
        let digits = bare(uuid);
        let is_uuid = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        // The prefix keeps a UUID that starts with decimal digits from being read as an index.
        let text = format!("GPU-{}", digits.to_ascii_lowercase());
        let device = text.parse().ok().filter(|_| is_uuid && !digits.starts_with('-'));
        device.map(Self).ok_or_else(|| DeviceError::Malformed(uuid.to_owned()))
    }

    fn among(visible: Option<&str>, ordinal: u16) -> Result<Self, DeviceError> {
        let Some(visible) = visible else { return Ok(Self::index(ordinal)) };
        // As in CUDA, an entry that is not valid ends the list.
        let mut devices = visible.split(',').map(str::trim).map_while(|entry| match entry.parse() {
            Ok(index) => Some(Self::index(index)),
            Err(_) => Self::uuid(entry).ok(),
        });
        devices.nth(ordinal.into()).ok_or_else(|| DeviceError::NotVisible { ordinal, visible: visible.to_owned() })
    }

    fn index(index: u16) -> Self {
        Self(index.try_into().unwrap_or_default())
    }

    #[inline]
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Reads a CUDA ordinal (`1` or `cuda:1`) or a UUID.
impl FromStr for Device {
    type Err = DeviceError;

    fn from_str(text: &str) -> Result<Self, DeviceError> {
        text.strip_prefix("cuda:").unwrap_or(text).parse().map_or_else(|_| Self::uuid(text), Self::cuda)
    }
}

/// A UUID's digits, which PyTorch gives with no prefix. The old `MIG-GPU-uuid/1/0` gives those of the whole GPU.
fn bare(uuid: &str) -> &str {
    let uuid = uuid.trim_start_matches("MIG-").trim_start_matches("GPU-");
    uuid.split_once('/').map_or(uuid, |(gpu, _)| gpu)
}

/// The GPUs that a stream has declared.
#[derive(Debug, Default)]
pub(super) struct Directory(Vec<(u16, String)>);

impl Directory {
    /// Stands for a GPU that is not sampled. To leave its phases untied would charge them with others' energy.
    pub(super) const UNKNOWN: u16 = u16::MAX;

    pub(super) fn declare(&mut self, gpu: &Gpu<'_>) {
        let digits = bare(gpu.uuid);
        if !self.0.iter().any(|(index, known)| *index == gpu.index && known.eq_ignore_ascii_case(digits)) {
            self.0.retain(|(index, _)| *index != gpu.index);
            self.0.push((gpu.index, digits.to_ascii_lowercase()));
        }
    }

    /// The index for the text of a [`Device`]; `None` if that is empty.
    pub(super) fn find(&self, device: &str) -> Option<u16> {
        (!device.is_empty()).then(|| device.parse().unwrap_or_else(|_| self.find_uuid(bare(device))))
    }

    fn find_uuid(&self, start: &str) -> u16 {
        let mut found = self.0.iter().filter(|(_, uuid)| uuid.starts_with(start));
        match (found.next(), found.next()) {
            (Some(&(index, _)), None) => index,
            _ => Self::UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(visible: Option<&str>, ordinal: u16) -> Option<u16> {
        let mut directory = Directory::default();
        for (index, uuid) in [(0, "GPU-1234ab-0"), (1, "GPU-1299CD-0"), (200, "MIG-77ef-0"), (0, "GPU-1234ab-0")] {
            let mut gpu = Gpu::new(index);
            gpu.uuid = uuid;
            directory.declare(&gpu);
        }
        directory.find(Device::among(visible, ordinal).ok()?.as_str())
    }

    #[test]
    fn an_ordinal_counts_the_visible_devices() {
        assert_eq!(find(None, 1), Some(1));
        assert_eq!(find(Some("3, 1"), 0), Some(3));
        assert_eq!(find(Some("0,GPU-1299cd"), 1), Some(1));
        assert_eq!(find(Some("GPU-1234"), 0), Some(0));
        assert_eq!(find(Some("MIG-77ef-0"), 0), Some(200));
        assert_eq!(find(Some("MIG-GPU-1299cd-0/1/0"), 0), Some(1));
    }

    #[test]
    fn a_hidden_device_is_an_error() {
        for (visible, ordinal) in [("", 0), ("1", 1), ("0,2,-1,1", 2), ("0,2,-1,1", 3)] {
            assert_eq!(find(Some(visible), ordinal), None, "{visible}");
        }
    }

    #[test]
    fn an_unknown_or_ambiguous_uuid_is_no_sampled_gpu() {
        assert_eq!(find(Some("GPU-ffff"), 0), Some(Directory::UNKNOWN));
        assert_eq!(find(Some("GPU-12"), 0), Some(Directory::UNKNOWN));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "GPU-", "-1", "cuda:x", "left", &"a".repeat(100)] {
            assert_eq!(text.parse::<Device>(), Err(DeviceError::Malformed(text.to_owned())));
        }
    }
}
