//! Which GPUs a list, or a job's environment, stands for.

use gpulse_report::input::names_uuid;

use crate::inventory::no_such_gpu;
use crate::source::GpuIdentity;
use crate::visibility::Entry;
use crate::{Error, ErrorKind, Gpus, Visibility};

/// Partitions are numbered from here, so whole GPUs must stay below it.
pub(super) const MAX_GPUS: u16 = 100;

/// A whole GPU that the drivers list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub(super) index: u16,
    pub(super) is_amd: bool,
    /// `None` if it has not been reached.
    pub(super) identity: Option<&'a GpuIdentity>,
}

impl Candidate<'_> {
    /// Whether its UUID, or that of a partition, starts so. The old `MIG-GPU-uuid/1/0` names the GPU.
    fn has_uuid(&self, start: &str) -> bool {
        let start = start.split('/').next().unwrap_or_default().replace("MIG-GPU-", "GPU-");
        let mut uuids =
            self.identity.iter().flat_map(|gpu| gpu.partitions.iter().map(|part| &part.uuid).chain([&gpu.uuid]));
        uuids.any(|uuid| names_uuid(&start, uuid))
    }
}

/// The index of a GPU's nth partition.
pub(super) fn partition_index(gpu: u16, nth: u16) -> u16 {
    (gpu + 1) * MAX_GPUS + nth
}

/// The index of the whole GPU that `index` is, or is a partition of.
pub(crate) fn whole(index: u16) -> u16 {
    (index / MAX_GPUS).checked_sub(1).unwrap_or(index)
}

/// The indices of the chosen. `rocm_order` gives the bus id of each device as ROCm numbers them.
pub(super) fn select(
    gpus: &Gpus,
    all: &[Candidate<'_>],
    rocm_order: impl FnOnce() -> Vec<String>,
) -> Result<Vec<u16>, Error> {
    let chosen = match gpus {
        Gpus::All => all.to_vec(),
        Gpus::Listed(names) => names.iter().map(|name| named(name, all)).collect::<Result<Vec<_>, _>>()?.concat(),
        Gpus::Visible(visibility) => {
            let (amd, nvidia): (Vec<_>, Vec<_>) = all.iter().partition(|gpu| gpu.is_amd);
            [visible_to_cuda(visibility, nvidia), visible_to_rocm(visibility, amd, rocm_order)].concat()
        }
    };
    if chosen.is_empty() {
        let cause = "CUDA_VISIBLE_DEVICES, or its ROCm counterpart, allows no GPU";
        return Err(Error::new(ErrorKind::NoGpu, cause, "unset it, or choose with --gpus, such as --gpus all"));
    }
    Ok(chosen.iter().map(|gpu| gpu.index).collect())
}

fn named<'a>(name: &str, all: &[Candidate<'a>]) -> Result<Vec<Candidate<'a>>, Error> {
    let found = match name.parse() {
        Ok(index) => all.iter().copied().filter(|gpu| gpu.index == whole(index)).collect(),
        Err(_) => by_uuid(name, all),
    };
    match found.iter().filter(|gpu| gpu.identity.is_some()).count() {
        _ if found.is_empty() => Err(no_such_gpu(name)),
        0 | 1 => Ok(found),
        _ => Err(Error::new(ErrorKind::InvalidRequest, format!("several UUIDs start with {name}"), "give more of it")),
    }
}

/// Those with such a UUID or, if there are none, those that have not been reached, since it may be one of theirs.
fn by_uuid<'a>(start: &str, all: &[Candidate<'a>]) -> Vec<Candidate<'a>> {
    let found: Vec<_> = all.iter().copied().filter(|gpu| gpu.has_uuid(start)).collect();
    if found.is_empty() { all.iter().copied().filter(|gpu| gpu.identity.is_none()).collect() } else { found }
}

/// Those of `all` that a list names, up to the first that is not there; all of them if there is no list.
fn narrow<'a>(list: Option<Vec<Entry<'_>>>, all: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let Some(list) = list else { return all };
    let find = |entry| match entry {
        Entry::Index(index) => all.get(usize::from(index)).copied().into_iter().collect(),
        Entry::Uuid(start) => by_uuid(start, &all),
    };
    list.into_iter().map(find).take_while(|found| !found.is_empty()).flatten().collect()
}

fn visible_to_cuda<'a>(visibility: &Visibility, all: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let list = visibility.to_cuda();
    let mut models = all.iter().filter_map(|gpu| Some(&gpu.identity?.name));
    let first_model = models.next();
    let is_pci_order =
        visibility.cuda_order.as_deref() == Some("PCI_BUS_ID") || models.all(|model| Some(model) == first_model);
    let starts_with_ordinal = matches!(list.as_deref(), Some([Entry::Index(_), ..]));
    // CUDA counts the fastest first, by a rule of its own. To record a GPU too many is better than the wrong one.
    if starts_with_ordinal && !is_pci_order { all } else { narrow(list, all) }
}

fn visible_to_rocm<'a>(
    visibility: &Visibility,
    all: Vec<Candidate<'a>>,
    rocm_order: impl FnOnce() -> Vec<String>,
) -> Vec<Candidate<'a>> {
    if all.is_empty() || !visibility.is_restricted() {
        return all;
    }
    let at = |bus_id: &String| all.iter().copied().find(|gpu| gpu.identity.is_some_and(|gpu| gpu.bus_id == *bus_id));
    narrow(visibility.to_rocm(), rocm_order().iter().filter_map(at).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Partition;

    /// Three NVIDIA GPUs, the last one partitioned, and then two AMD cards that ROCm counts in reverse.
    fn chosen(gpus: &Gpus, first_model: &str) -> Result<Vec<u16>, ErrorKind> {
        let identity = |n: usize| GpuIdentity {
            uuid: format!("GPU-a{n}{n}"),
            name: if n == 0 { first_model } else { "H100" }.into(),
            bus_id: format!("bus{n}"),
            partitions: Vec::from_iter((n == 2).then(|| Partition { uuid: "MIG-77".into(), ..Partition::default() })),
            ..GpuIdentity::default()
        };
        let identities: Vec<_> = (0..5).map(identity).collect();
        let candidate = |(index, identity)| Candidate { index, is_amd: index > 2, identity: Some(identity) };
        let all: Vec<_> = (0..).zip(&identities).map(candidate).collect();
        select(gpus, &all, || vec!["bus4".into(), "bus3".into()]).map_err(|error| error.kind())
    }

    fn visible(variables: &[(&str, &str)]) -> Gpus {
        let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Gpus::Visible(Visibility::from_lookup(lookup))
    }

    #[test]
    fn cuda_lists_are_read_as_cuda_reads_them() {
        let cuda = |list| chosen(&visible(&[("CUDA_VISIBLE_DEVICES", list), ("HIP_VISIBLE_DEVICES", "")]), "H100");
        assert_eq!(cuda("2, 0"), Ok(vec![2, 0]));
        assert_eq!(cuda("0,2,-1,1"), Ok(vec![0, 2]));
        assert_eq!(cuda("GPU-a1,MIG-77"), Ok(vec![1, 2]));
        assert_eq!(cuda("MIG-GPU-a22/1/0"), Ok(vec![2]));
        assert_eq!(cuda(""), Err(ErrorKind::NoGpu));
        assert_eq!(cuda("7,0"), Err(ErrorKind::NoGpu));
    }

    #[test]
    fn ordinals_among_mixed_models_are_trusted_only_in_pci_order() {
        let list = [("CUDA_VISIBLE_DEVICES", "1"), ("HIP_VISIBLE_DEVICES", ""), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")];
        assert_eq!(chosen(&visible(&list[..2]), "T4"), Ok(vec![0, 1, 2]));
        assert_eq!(chosen(&visible(&list), "T4"), Ok(vec![1]));
    }

    #[test]
    fn hip_counts_within_what_rocr_leaves() {
        assert_eq!(chosen(&visible(&[("ROCR_VISIBLE_DEVICES", "0")]), "H100"), Ok(vec![0, 1, 2, 4]));
        let both = visible(&[("ROCR_VISIBLE_DEVICES", "1,0"), ("HIP_VISIBLE_DEVICES", "0")]);
        assert_eq!(chosen(&both, "H100"), Ok(vec![0, 1, 2, 3]));
    }

    #[test]
    fn a_listed_gpu_must_exist_and_be_unambiguous() {
        let listed = |names: &str| chosen(&Gpus::Listed(names.split(',').map(Into::into).collect()), "H100");
        assert_eq!(listed("4,GPU-A11,300"), Ok(vec![4, 1, 2]));
        assert_eq!(listed("5"), Err(ErrorKind::InvalidRequest));
        assert_eq!(listed("GPU-a"), Err(ErrorKind::InvalidRequest));
    }
}
