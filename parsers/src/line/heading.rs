//! What a column holds, going by its name. Case, spaces and punctuation make no difference; whole names must match.

use gpulse_core::{Kind, Meaning, Metric, Unit, throttle};

use super::cell::Measure;

/// The program whose names a header uses. `mem` and `name` mean different things to each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// `--query-gpu`, or a script's header above such rows.
    Query,
    /// `--query-compute-apps`.
    Apps,
    /// `dmon`.
    Dmon,
    /// `pmon`.
    Pmon,
    /// gpulse's own CSV.
    Gpulse,
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// A timestamp, or its date or time.
    Time,
    /// Unix microseconds.
    Microseconds,
    /// The GPU's index.
    Index,
    /// For a partition, the index of the whole GPU.
    Parent,
    /// The GPU's UUID.
    Uuid,
    /// The GPU's PCI address.
    BusId,
    /// The board's serial number.
    Serial,
    /// The GPU's model.
    Name,
    /// The driver's version.
    Driver,
    /// A process's id.
    Pid,
    /// A process's name.
    Command,
    /// Values of a metric.
    #[non_exhaustive]
    Metric {
        /// Which.
        metric: Metric,
        /// What the values stand for.
        meaning: Meaning,
        /// Of several columns with one metric, the one that ranks lowest supplies it.
        rank: u8,
    },
    /// `Active` or `Not Active`, for this bit of [`Metric::THROTTLE_REASONS`].
    ThrottleReason(i64),
    /// Text that may look like a number but measures nothing, such as a firmware version.
    Label,
    /// Something that there is no metric for.
    Other,
    /// The machine that the GPU is in. Only a whole log's header has this and the next two.
    #[doc(hidden)]
    Host,
    /// The GPU, by whatever a script calls it: an index, `cuda:0`, a UUID or a model.
    #[doc(hidden)]
    Device,
    /// A count of so many nanoseconds each since a start, or else a timestamp.
    #[doc(hidden)]
    Elapsed(i64),
}

/// One cell of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Heading<'a> {
    /// The name, without a unit in brackets.
    pub name: &'a str,
    /// What the column holds.
    pub field: Field,
    /// The unit of cells that have none of their own: the one in the header, or else the field's usual one.
    pub measure: Option<Measure>,
}

impl<'a> Heading<'a> {
    /// Reads a cell of a header, such as `memory.used [MiB]`.
    pub fn parse(text: &'a str, dialect: Dialect) -> Self {
        let (name, bracketed) = split_off_unit(text);
        let (field, stated) = match (field(name, dialect), name.rsplit_once(['_', ' ', '.'])) {
            // A script's `power_w` or `Memory Used MB`.
            (Field::Other, Some((stem, symbol))) if dialect != Dialect::Gpulse => {
                match (field(stem, dialect), Measure::parse(symbol)) {
                    (field @ Field::Metric { .. }, Some(measure)) => (field, Some(measure)),
                    _ => (Field::Other, bracketed),
                }
            }
            (field, _) => (field, bracketed),
        };
        let usual = usual_measure(field, dialect);
        match (field, stated, usual) {
            // `memory.used [%]` is not the metric that its name suggests, nor is `GPU [%]` an index.
            (_, Some(stated), Some(usual)) if stated.unit() != usual.unit() => {
                Self { name, field: Field::Other, measure: Some(stated) }
            }
            (Field::Index, Some(_), _) => Self { name, field: Field::Other, measure: stated },
            _ => Self { name, field, measure: stated.or(usual) },
        }
    }

    /// Whether the name is one that `nvidia-smi` uses, though there may be no metric for it.
    pub fn is_known(&self) -> bool {
        const FAMILIES: &str = "accounting c2c clocks clocks_event_reasons_counters ecc encoder fabric gsp memory mig \
            module pcie power remapped_rows retired_pages temperature utilization";
        const UNDOTTED: &[&str] = &["pviol", "tviol", "bar1", "gract", "used_gpu_memory"];
        let family = self.name.split_once('.').map(|(family, _)| family);
        let has_no_metric = UNDOTTED.contains(&self.name)
            || family.is_some_and(|family| FAMILIES.split(' ').any(|known| known == family));
        !self.name.is_empty() && (self.field != Field::Other || has_no_metric)
    }
}

/// A name without the brackets that end it, and the unit in them.
pub(crate) fn split_off_unit(text: &str) -> (&str, Option<Measure>) {
    match text.strip_suffix([']', ')']).and_then(|text| text.rsplit_once(['[', '('])) {
        Some((name, symbol)) if !name.is_empty() => (name.trim_ascii_end(), Measure::parse(symbol.trim_ascii())),
        _ => (text, None),
    }
}

fn usual_measure(field: Field, dialect: Dialect) -> Option<Measure> {
    let Field::Metric { metric, .. } = field else { return None };
    Some(match metric.info()?.unit {
        Unit::Bytes if dialect != Dialect::Gpulse => Measure::MEBIBYTES,
        Unit::BytesPerSecond if dialect != Dialect::Gpulse => Measure::MEBIBYTES_A_SECOND,
        unit => Measure::of(unit),
    })
}

/// The unit in which logs give a metric, unless they say otherwise.
#[cfg(feature = "alloc")]
pub(crate) fn usual_log_measure(metric: Metric) -> Option<Measure> {
    usual_measure(self::metric(metric)?, Dialect::Query)
}

fn field(name: &str, dialect: Dialect) -> Field {
    let mut buffer = [0; 64];
    let Some(key) = normalise(name, &mut buffer) else { return Field::Other };
    let own = match dialect {
        Dialect::Query => query_field(key),
        Dialect::Apps => apps_field(key).or_else(|| query_field(key)),
        Dialect::Dmon => dmon_field(key),
        Dialect::Pmon => pmon_field(key),
        Dialect::Gpulse => return gpulse_field(key).unwrap_or(Field::Other),
    };
    own.or_else(|| common_field(key)).unwrap_or(Field::Other)
}

/// A name's letters and digits, in lower case; `None` if it is longer than any that we know.
fn normalise<'a>(name: &str, buffer: &'a mut [u8]) -> Option<&'a str> {
    let mut length = 0;
    for byte in name.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) {
        *buffer.get_mut(length)? = byte.to_ascii_lowercase();
        length += 1;
    }
    core::str::from_utf8(buffer.get(..length)?).ok()
}

/// What a log's values of a metric stand for, unless its name says otherwise.
pub(crate) fn usual_meaning(metric: Metric) -> Meaning {
    match metric.info().map(|info| (info.kind, info.unit)) {
        Some((Kind::Counter, _)) => Meaning::Counter,
        _ if metric == Metric::POWER => Meaning::Mean,
        Some((_, Unit::Percent | Unit::BytesPerSecond)) if metric != Metric::FAN => Meaning::Mean,
        _ => Meaning::Point,
    }
}

fn metric(metric: Metric) -> Option<Field> {
    ranked(metric, usual_meaning(metric), 0)
}

fn ranked(metric: Metric, meaning: Meaning, rank: u8) -> Option<Field> {
    Some(Field::Metric { metric, meaning, rank })
}

fn common_field(key: &str) -> Option<Field> {
    Some(match key {
        "timestamp" | "time" | "date" | "datetime" | "ts" | "epoch" | "unixtime" | "timestamputc" | "elapsed"
        | "elapseds" | "times" | "timestampms" | "timestampns" => Field::Time,
        "index" | "gpu" | "gpuindex" | "gpuidx" | "gpuid" | "idx" => Field::Index,
        "uuid" | "gpuuuid" => Field::Uuid,
        "pcibusid" | "gpubusid" | "busid" => Field::BusId,
        "serial" | "gpuserial" => Field::Serial,
        "name" | "gpuname" => Field::Name,
        "driverversion" | "kmdversion" => Field::Driver,
        "pid" => Field::Pid,
        "" | "type" | "count" | "computecap" | "vbiosversion" | "computemode" | "persistencemode" | "minornumber" => {
            Field::Label
        }
        _ if ["inforom", "platform"].iter().any(|family| key.starts_with(family)) => Field::Label,
        _ => return None,
    })
}

/// `nvidia-smi`'s names and aliases come first in each arm, then those that scripts write.
fn query_field(key: &str) -> Option<Field> {
    if let Some(reason) = ["clockseventreasons", "clocksthrottlereasons"].iter().find_map(|p| key.strip_prefix(p)) {
        return throttle_field(reason);
    }
    let key = key.strip_prefix("gpu").filter(|rest| !rest.is_empty()).unwrap_or(key);
    metric(match key {
        "utilizationgpu" | "util" | "utilization" | "utilisation" | "utilgpu" => Metric::GPU_UTIL,
        "utilizationmemory" | "memutil" | "memoryutil" | "memoryutilization" | "utilmem" => Metric::MEM_UTIL,
        "utilizationencoder" | "encutil" => Metric::ENC_UTIL,
        "utilizationdecoder" | "decutil" => Metric::DEC_UTIL,
        "fanspeed" | "fan" => Metric::FAN,
        "memoryused" | "memused" | "usedmemory" => Metric::MEM_USED,
        "memoryfree" | "memfree" | "freememory" => Metric::MEM_FREE,
        "memorytotal" | "memtotal" | "totalmemory" => Metric::MEM_TOTAL,
        "memoryreserved" => Metric::MEM_RESERVED,
        "temperaturegpu" | "temperature" | "temp" | "tempgpu" => Metric::TEMPERATURE,
        "temperaturememory" | "memtemperature" | "memtemp" => Metric::MEM_TEMPERATURE,
        "powerdraw" | "power" | "powerusage" => Metric::POWER,
        "powerdrawaverage" => return ranked(Metric::POWER, Meaning::Mean, 1),
        "powerdrawinstant" => return ranked(Metric::POWER, Meaning::Point, 2),
        "powerlimit" | "powerrequestedlimit" => Metric::POWER_LIMIT,
        "enforcedpowerlimit" | "powercurrentlimit" => return ranked(Metric::POWER_LIMIT, Meaning::Point, 1),
        "clockscurrentgraphics" | "clocksgr" | "graphicsclock" => Metric::GRAPHICS_CLOCK,
        "clockscurrentsm" | "clockssm" | "smclock" => Metric::SM_CLOCK,
        "clockscurrentmemory" | "clocksmem" | "memclock" => Metric::MEM_CLOCK,
        "clocksmaxgraphics" | "clocksmaxgr" => Metric::MAX_GRAPHICS_CLOCK,
        "clocksmaxsm" => Metric::MAX_SM_CLOCK,
        "clocksmaxmemory" | "clocksmaxmem" => Metric::MAX_MEM_CLOCK,
        "eccerrorscorrectedvolatiletotal" => Metric::ECC_CORRECTED,
        "eccerrorsuncorrectedvolatiletotal" => Metric::ECC_UNCORRECTED,
        "pstate" => Metric::PSTATE,
        _ => return None,
    })
}

fn throttle_field(reason: &str) -> Option<Field> {
    Some(Field::ThrottleReason(match reason {
        "active" => return metric(Metric::THROTTLE_REASONS),
        "supported" => return Some(Field::Label),
        "gpuidle" => throttle::IDLE,
        "applicationsclockssetting" => throttle::APPLICATION_CLOCKS,
        "swpowercap" => throttle::POWER_CAP,
        "hwslowdown" => throttle::HARDWARE_SLOWDOWN,
        "syncboost" => throttle::SYNC_BOOST,
        "swthermalslowdown" => throttle::SOFTWARE_THERMAL,
        "hwthermalslowdown" => throttle::HARDWARE_THERMAL,
        "hwpowerbrakeslowdown" => throttle::POWER_BRAKE,
        _ => return None,
    }))
}

fn apps_field(key: &str) -> Option<Field> {
    match key {
        "processname" | "name" | "command" | "process" => Some(Field::Command),
        "usedgpumemory" | "usedmemory" => metric(Metric::PROCESS_MEM_USED),
        _ => None,
    }
}

fn dmon_field(key: &str) -> Option<Field> {
    metric(match key {
        "pwr" => Metric::POWER,
        "gtemp" | "temp" => Metric::TEMPERATURE,
        "mtemp" => Metric::MEM_TEMPERATURE,
        "sm" => Metric::GPU_UTIL,
        "mem" => Metric::MEM_UTIL,
        "enc" => Metric::ENC_UTIL,
        "dec" => Metric::DEC_UTIL,
        "mclk" => Metric::MEM_CLOCK,
        "pclk" => Metric::SM_CLOCK,
        "fb" => Metric::MEM_USED,
        "sbecc" => Metric::ECC_CORRECTED,
        "dbecc" => Metric::ECC_UNCORRECTED,
        "rxpci" | "pcirx" => Metric::PCIE_RX,
        "txpci" | "pcitx" => Metric::PCIE_TX,
        "nvlrx" => Metric::NVLINK_RX,
        "nvltx" => Metric::NVLINK_TX,
        "smutil" => Metric::SM_ACTIVITY,
        "smocc" => Metric::SM_OCCUPANCY,
        "mmaact" => Metric::TENSOR_ACTIVITY,
        "dram" => Metric::DRAM_ACTIVITY,
        _ => return None,
    })
}

fn pmon_field(key: &str) -> Option<Field> {
    metric(match key {
        "command" | "name" => return Some(Field::Command),
        "sm" => Metric::PROCESS_SM_UTIL,
        "mem" => Metric::PROCESS_MEM_UTIL,
        "fb" => Metric::PROCESS_MEM_USED,
        _ => return None,
    })
}

fn gpulse_field(key: &str) -> Option<Field> {
    let is_named = |name: &str| name.bytes().filter(|&byte| byte != b'_').eq(key.bytes());
    match key {
        "timeus" => Some(Field::Microseconds),
        "command" => Some(Field::Command),
        "parent" => Some(Field::Parent),
        "host" => Some(Field::Host),
        "user" | "label" | "jobid" | "container" | "novalue" => Some(Field::Label),
        "smutil" => metric(Metric::PROCESS_SM_UTIL),
        "" | "gpu" | "name" | "uuid" | "pid" => common_field(key),
        _ => metric(Metric::table().chain(Metric::job_table()).find(|(_, info)| is_named(info.name))?.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metric_of(text: &str, dialect: Dialect) -> Option<Metric> {
        if let Field::Metric { metric, .. } = Heading::parse(text, dialect).field { Some(metric) } else { None }
    }

    #[test]
    fn aliases_and_spellings_name_one_metric() {
        for text in ["memory.used [MiB]", "MEMORY.USED", "Memory Used (MB)", "gpu_mem_used_mib"] {
            assert_eq!(metric_of(text, Dialect::Query), Some(Metric::MEM_USED), "{text}");
        }
        assert_eq!(metric_of("gpu.power.requested_limit", Dialect::Query), Some(Metric::POWER_LIMIT));
        assert_eq!(metric_of("clocks_throttle_reasons.active", Dialect::Query), Some(Metric::THROTTLE_REASONS));
    }

    #[test]
    fn look_alikes_are_other_things() {
        for text in ["temperature.gpu.tlimit", "protected_memory.used [MiB]", "module.power.limit", "memory.used [%]"] {
            assert_eq!(Heading::parse(text, Dialect::Query).field, Field::Other, "{text}");
        }
    }

    #[test]
    fn the_dialect_decides_what_a_short_name_means() {
        assert_eq!(metric_of("fb", Dialect::Dmon), Some(Metric::MEM_USED));
        assert_eq!(metric_of("fb", Dialect::Pmon), Some(Metric::PROCESS_MEM_USED));
        assert_eq!(Heading::parse("mem_used", Dialect::Query).measure, Some(Measure::MEBIBYTES));
        assert_eq!(Heading::parse("mem_used", Dialect::Gpulse).measure, Some(Measure::of(Unit::Bytes)));
    }
}
