//! From a GPU as a job knows it to its index in the recording.
//!
//! Only the writer knows its `*_VISIBLE_DEVICES`, and only the collector knows the GPUs. So the writer turns an ordinal
//! into a machine-wide index or a UUID, and the collector looks that up. Where CUDA and ROCm would take the ordinal for
//! different GPUs, the writer gives both.

use std::path::PathBuf;
use std::str::FromStr;

use gpulse_core::Gpu;

use crate::Visibility;
use crate::source::amd;
use crate::visibility::Entry;

/// Stands between CUDA's GPU, which may be empty, and ROCm's.
const SEPARATOR: char = '|';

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
    /// `CUDA_VISIBLE_DEVICES` has no such entry, and neither have its ROCm counterparts.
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
    /// The device that CUDA calls `ordinal` in this process, going by `CUDA_VISIBLE_DEVICES`. On AMD cards it is the
    /// one that HIP calls so, going by `ROCR_VISIBLE_DEVICES` and `HIP_VISIBLE_DEVICES` too.
    ///
    /// CUDA is not asked. If the machine's GPUs are of several models, its order is sure to be ours only with
    /// `CUDA_DEVICE_ORDER=PCI_BUS_ID`; a UUID is always right.
    pub fn cuda(ordinal: u16) -> Result<Self, DeviceError> {
        Self::among(&Visibility::from_env(), ordinal)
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

    fn among(visibility: &Visibility, ordinal: u16) -> Result<Self, DeviceError> {
        let nth = |list: Option<Vec<Entry<'_>>>| match list
            .map_or(Some(Entry::Index(ordinal)), |list| list.get(usize::from(ordinal)).copied())?
        {
            Entry::Index(index) => index.try_into().ok().map(Self),
            Entry::Uuid(uuid) => Self::uuid(uuid).ok(),
        };
        let cuda = nth(visibility.to_cuda());
        let rocm = nth(visibility.to_rocm()).filter(|rocm| Some(rocm) != cuda.as_ref());
        let both = rocm.and_then(|rocm| {
            format!("{}{SEPARATOR}{}", cuda.as_ref().map_or("", Self::as_str), rocm.0).parse().ok().map(Self)
        });
        let visible = || visibility.cuda.clone().unwrap_or_default();
        both.or(cuda).ok_or_else(|| DeviceError::NotVisible { ordinal, visible: visible() })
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
#[derive(Debug)]
pub(super) struct Directory {
    gpus: Vec<Declared>,
    pub(super) sysfs: PathBuf,
    /// The bus id of each device as ROCm numbers them; `None` unless the stream has AMD cards.
    rocm_order: Option<Vec<String>>,
    has_only_amd: bool,
}

#[derive(Debug)]
struct Declared {
    index: u16,
    /// Bare, and in lower case.
    uuid: String,
    bus_id: String,
}

impl Directory {
    /// Stands for a GPU that is not sampled. To leave its phases untied would charge them with others' energy.
    pub(super) const UNKNOWN: u16 = u16::MAX;

    pub(super) fn new() -> Self {
        let sysfs = std::env::var_os("GPULSE_SYSFS").unwrap_or_else(|| "/sys".into()).into();
        Self { gpus: Vec::new(), sysfs, rocm_order: None, has_only_amd: false }
    }

    /// Takes the names of a live stream's sources.
    pub(super) fn note_sources(&mut self, sources: &str) {
        self.has_only_amd = sources == "amd";
        if self.rocm_order.is_none() && sources.split('+').any(|source| source == "amd") {
            self.rocm_order = Some(amd::runtime_order(&self.sysfs));
        }
    }

    pub(super) fn declare(&mut self, gpu: &Gpu<'_>) {
        let digits = bare(gpu.uuid);
        let is_same = |known: &Declared| known.uuid.eq_ignore_ascii_case(digits) && known.bus_id == gpu.bus_id;
        if !self.gpus.iter().any(|known| known.index == gpu.index && is_same(known)) {
            self.gpus.retain(|known| known.index != gpu.index);
            self.gpus.push(Declared { index: gpu.index, uuid: digits.to_ascii_lowercase(), bus_id: gpu.bus_id.into() });
        }
    }

    /// The index for the text of a [`Device`]; `None` if that is empty.
    ///
    /// Beside NVIDIA GPUs, an ordinal is ROCm's only if ROCm's own variables give it another meaning.
    pub(super) fn find(&self, device: &str) -> Option<u16> {
        let (cuda, rocm) = device.split_once(SEPARATOR).map_or((device, None), |(cuda, rocm)| (cuda, Some(rocm)));
        let order = self.rocm_order.as_deref().filter(|_| self.has_only_amd || rocm.is_some());
        let name = order.and(rocm).unwrap_or(cuda);
        (!device.is_empty()).then(|| match (name.parse::<u16>(), order) {
            (Ok(index), None) => index,
            (Ok(index), Some(order)) => self.only(|gpu| order.get(usize::from(index)) == Some(&gpu.bus_id)),
            (Err(_), _) => self.only(|gpu| !name.is_empty() && gpu.uuid.starts_with(bare(name))),
        })
    }

    fn only(&self, is_meant: impl Fn(&Declared) -> bool) -> u16 {
        let mut found = self.gpus.iter().filter(|gpu| is_meant(gpu));
        match (found.next(), found.next()) {
            (Some(gpu), None) => gpu.index,
            _ => Self::UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(variables: &[(&str, &str)], ordinal: u16) -> Option<Device> {
        let lookup = |name: &str| variables.iter().find(|(key, _)| name.starts_with(key) && name.ends_with("DEVICES"));
        Device::among(&Visibility::from_lookup(|name| Some(lookup(name)?.1.into())), ordinal).ok()
    }

    fn find(visible: Option<&str>, ordinal: u16) -> Option<u16> {
        let mut directory = Directory::new();
        for (index, uuid) in [(0, "GPU-1234ab-0"), (1, "GPU-1299CD-0"), (200, "MIG-77ef-0"), (0, "GPU-1234ab-0")] {
            let mut gpu = Gpu::new(index);
            gpu.uuid = uuid;
            directory.declare(&gpu);
        }
        directory.find(device(visible.map(|list| ("CUDA", list)).as_slice(), ordinal)?.as_str())
    }

    #[test]
    fn on_amd_cards_an_ordinal_counts_as_hip_does() {
        let order = Some(["c", "b", "a"].map(String::from).into());
        let mut directory = Directory { rocm_order: order, has_only_amd: true, ..Directory::new() };
        for (index, bus_id) in (0..).zip(["a", "b", "c"]) {
            let mut gpu = Gpu::new(index);
            gpu.bus_id = bus_id;
            directory.declare(&gpu);
        }
        let first = |variables: &[_]| directory.find(device(variables, 0).unwrap().as_str());
        assert_eq!(first(&[]), Some(2));
        assert_eq!(first(&[("ROCR", "2,1")]), Some(0));
        assert_eq!(first(&[("ROCR", "2,1"), ("HIP", "1")]), Some(1));
        assert_eq!(first(&[("CUDA", ""), ("HIP", "1")]), Some(1));
        assert_eq!(first(&[("HIP", "7")]), Some(Directory::UNKNOWN));
        let on_nvidia = Directory::new().find(device(&[("CUDA", "1"), ("HIP", "0")], 0).unwrap().as_str());
        assert_eq!(on_nvidia, Some(1));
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
