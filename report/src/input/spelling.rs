//! Names given to `--columns` that are probably misspelt.

use super::info::ColumnInfo;

/// The fields of `--query-gpu` and `--query-compute-apps` that we understand.
const FIELDS: &str = "timestamp index name uuid serial pci.bus_id driver_version pstate pid process_name used_memory \
    used_gpu_memory gpu_uuid gpu_name fan.speed utilization.gpu utilization.memory utilization.encoder \
    utilization.decoder memory.used memory.free memory.total memory.reserved temperature.gpu temperature.memory \
    power.draw power.draw.average power.draw.instant power.limit enforced.power.limit clocks.sm clocks.gr clocks.mem \
    clocks.current.sm clocks.current.graphics clocks.current.memory clocks.max.sm clocks.max.graphics clocks.max.memory";

/// A warning for each of the `given` names that was not understood, and is a slip or two from one that would be.
pub(super) fn warnings(given: &str, columns: &[ColumnInfo]) -> Vec<String> {
    let unknown = columns.iter().filter(|column| column.read_as.is_none() && given.contains(&column.name));
    let warning = |ColumnInfo { name, .. }: &ColumnInfo| {
        let bare = name.split(['[', '(']).next()?.trim().to_lowercase();
        let distances = FIELDS.split(' ').map(|field| (strsim::osa_distance(&bare, field), field));
        let (_, field) = distances.min().filter(|&(distance, field)| (1..=1 + field.len() / 10).contains(&distance))?;
        Some(format!("--columns has {name}, which is not understood; did you mean {field}?"))
    };
    unknown.filter_map(warning).collect()
}
