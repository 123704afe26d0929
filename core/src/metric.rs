//! The metric table. Adding a metric is one row here, and one line in each source that has it.

use core::fmt;

use crate::MILLISECOND;

pinned_enum! {
    /// What a metric is measured in. Samples hold integers: see [`Unit::scale`].
    pub enum Unit {
        /// A number with no known unit, such as a log's own column.
        Number = 0, "";
        /// Percent.
        Percent = 1, "%";
        /// Bytes.
        Bytes = 2, "B";
        /// Watts.
        Watts = 3, "W";
        /// Joules.
        Joules = 4, "J";
        /// Degrees Celsius.
        Celsius = 5, "°C";
        /// Megahertz.
        Megahertz = 6, "MHz";
        /// A whole number: a count, a level or a set of bits.
        Whole = 7, "";
        /// Bytes a second.
        BytesPerSecond = 8, "B/s";
    }
}

impl Unit {
    /// How many steps of a sample's integer make one of this unit: power is in milliwatts, memory in bytes.
    pub const fn scale(self) -> i64 {
        match self {
            Self::Bytes | Self::Whole | Self::BytesPerSecond => 1,
            Self::Number | Self::Percent | Self::Watts | Self::Joules | Self::Celsius | Self::Megahertz => 1000,
        }
    }

    /// A sample's integer as a quantity of this unit.
    pub fn quantity(self, raw: i64) -> f64 {
        raw as f64 / self.scale() as f64
    }
}

/// How a metric's values may be combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A level, which has a meaningful minimum, mean and maximum.
    Gauge,
    /// A running total. A decrease means that it was reset.
    Counter,
    /// A set of bits.
    Flags,
}

/// A row of the metric table.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MetricInfo {
    /// The metric's unique name, as `--metrics` takes it.
    pub name: &'static str,
    /// What it is measured in.
    pub unit: Unit,
    /// How its values combine.
    pub kind: Kind,
    /// How often it is read unless the caller says otherwise. A source that buffers it may be drained less often.
    pub period_us: i64,
    /// Whether it is read only when asked for by name.
    pub on_request: bool,
    /// One line for people.
    pub description: &'static str,
}

impl MetricInfo {
    /// Whether the metric belongs to a process rather than to a whole GPU.
    pub fn is_of_process(&self) -> bool {
        self.name.starts_with("process_")
    }

    /// The name in JSON and CSV, where a `pid` beside it already says that it is a process's.
    pub fn short_name(&self) -> &'static str {
        self.name.strip_prefix("process_").unwrap_or(self.name)
    }
}

/// Something that can be measured, by its pinned id.
///
/// An id that this release has no row for is either [local](Self::local) to one input or from a later release.
///
/// ```
/// use gpulse_core::{Metric, Unit};
///
/// let power = Metric::from_name("power").unwrap();
/// assert_eq!(power, Metric::POWER);
/// assert_eq!(power.info().unwrap().unit, Unit::Watts);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Metric(u16);

const FIRST_OF_JOB: u16 = 256;
const FIRST_LOCAL: u16 = 0x8000;

macro_rules! metrics {
    ($table:ident from $first:expr;
     $($id:literal $constant:ident $name:literal $unit:ident $kind:ident $ms:literal $read:ident $about:literal;)+) => {
        impl Metric {
            $(#[doc = $about] pub const $constant: Self = Self($id);)+
        }

        pub(crate) const $table: &[MetricInfo] = &[$(MetricInfo {
            name: $name,
            unit: Unit::$unit,
            kind: Kind::$kind,
            period_us: $ms * MILLISECOND,
            on_request: metrics!(@on_request $read),
            description: $about,
        },)+];

        const _: () = {
            let mut row = 0;
            $(assert!($id == $first + row, "a metric's id follows from its row in the table"); row += 1;)+
            assert!(row <= u64::BITS as u16, "MetricSet needs more bits");
        };
    };
    (@on_request always) => { false };
    (@on_request asked) => { true };
}

// Ids and names are promised for good: add rows at the end, and never reuse one.
metrics! {
    TABLE from 0;
    0 GPU_UTIL "gpu_util" Percent Gauge 1000 always "Share of time in which some kernel was running";
    1 MEM_UTIL "mem_util" Percent Gauge 1000 always "Share of time in which memory was busy; not how full it is";
    2 POWER "power" Watts Gauge 1000 always "Power drawn by the board";
    3 MEM_USED "mem_used" Bytes Gauge 1000 always "Memory in use, without the driver's reserve";
    4 MEM_FREE "mem_free" Bytes Gauge 1000 always "Memory that can still be allocated";
    5 MEM_TOTAL "mem_total" Bytes Gauge 10000 always "Memory installed";
    6 MEM_RESERVED "mem_reserved" Bytes Gauge 10000 always "Memory that the driver keeps for itself";
    7 TEMPERATURE "temperature" Celsius Gauge 1000 always "Temperature of the die";
    8 MEM_TEMPERATURE "mem_temperature" Celsius Gauge 1000 always "Temperature of the memory";
    9 SM_CLOCK "sm_clock" Megahertz Gauge 1000 always "Clock of the compute units";
    10 MEM_CLOCK "mem_clock" Megahertz Gauge 1000 always "Clock of the memory";
    11 GRAPHICS_CLOCK "graphics_clock" Megahertz Gauge 1000 always "Clock of the graphics engine";
    12 THROTTLE_REASONS "throttle_reasons" Whole Flags 1000 always "Why the clocks are below their maximum";
    13 PSTATE "pstate" Whole Gauge 1000 always "Performance state, from 0 (fastest) to 15";
    14 ENC_UTIL "enc_util" Percent Gauge 1000 always "Share of time in which the video encoder was busy";
    15 DEC_UTIL "dec_util" Percent Gauge 1000 always "Share of time in which the video decoder was busy";
    16 FAN "fan" Percent Gauge 10000 always "Fan speed as a share of its nominal maximum; may pass 100";
    17 POWER_LIMIT "power_limit" Watts Gauge 10000 always "The power limit in force";
    18 ENERGY "energy" Joules Counter 60000 always "The driver's own count of energy used";
    19 ECC_CORRECTED "ecc_corrected" Whole Counter 10000 always "Memory errors corrected since the driver loaded";
    20 ECC_UNCORRECTED "ecc_uncorrected" Whole Counter 10000 always "Memory errors not corrected since the driver loaded";
    21 MAX_SM_CLOCK "max_sm_clock" Megahertz Gauge 60000 always "Highest possible clock of the compute units";
    22 MAX_MEM_CLOCK "max_mem_clock" Megahertz Gauge 60000 always "Highest possible clock of the memory";
    23 MAX_GRAPHICS_CLOCK "max_graphics_clock" Megahertz Gauge 60000 always "Highest possible clock of the graphics engine";
    24 PROCESS_MEM_USED "process_mem_used" Bytes Gauge 1000 always "GPU memory that a process holds";
    25 PROCESS_SM_UTIL "process_sm_util" Percent Gauge 2000 always "Share of time in which a process's kernels were running";
    26 PROCESS_MEM_UTIL "process_mem_util" Percent Gauge 2000 always "Share of time in which a process kept memory busy";
    27 SM_ACTIVITY "sm_activity" Percent Gauge 1000 asked "Share of the SMs that had work, over time";
    28 SM_OCCUPANCY "sm_occupancy" Percent Gauge 1000 asked "Warps resident, as a share of the most that fit";
    29 TENSOR_ACTIVITY "tensor_activity" Percent Gauge 1000 asked "Share of time in which the tensor cores were working";
    30 DRAM_ACTIVITY "dram_activity" Percent Gauge 1000 asked "Share of the memory's bandwidth in use";
    31 PCIE_TX "pcie_tx" BytesPerSecond Gauge 1000 asked "PCIe traffic from the GPU";
    32 PCIE_RX "pcie_rx" BytesPerSecond Gauge 1000 asked "PCIe traffic to the GPU";
    33 NVLINK_TX "nvlink_tx" BytesPerSecond Gauge 1000 asked "NVLink traffic from the GPU";
    34 NVLINK_RX "nvlink_rx" BytesPerSecond Gauge 1000 asked "NVLink traffic to the GPU";
    35 MODULE_ENERGY "module_energy" Joules Counter 60000 always "Energy used by a module that holds a CPU beside the GPU";
}

// What a job does on its host. No GPU source reads these, so they have a table of their own.
metrics! {
    JOB_TABLE from FIRST_OF_JOB;
    256 JOB_CPU "job_cpu" Percent Gauge 1000 always "CPU use of all the job's processes, where one core is 100";
    257 JOB_MAIN_CPU "job_main_cpu" Percent Gauge 1000 always "CPU use of the busiest of its processes that are on a GPU";
    258 JOB_CPU_WAIT "job_cpu_wait" Percent Gauge 1000 always "Time that its processes waited for a free core, summed";
    259 JOB_SATURATED "job_saturated" Whole Gauge 1000 always "How many of its processes used, or waited for, a whole core";
    260 JOB_SATURATED_WORKERS "job_saturated_workers" Whole Gauge 1000 always "How many of those are on no GPU";
    261 JOB_RSS "job_rss" Bytes Gauge 1000 always "Resident memory of its processes, summed";
    262 JOB_READ "job_read" BytesPerSecond Gauge 1000 always "What it read from files and pipes";
    263 JOB_WRITE "job_write" BytesPerSecond Gauge 1000 always "What it wrote to files and pipes";
    264 JOB_IO_WAIT "job_io_wait" Whole Gauge 1000 always "How many of its processes were blocked on IO";
}

impl Metric {
    /// The metric with this id, known or not.
    #[inline]
    pub const fn from_id(id: u16) -> Self {
        Self(id)
    }

    /// The pinned id.
    #[inline]
    pub const fn id(self) -> u16 {
        self.0
    }

    /// The `n`th metric that one input defines for itself, with a [`Column`](crate::Column) record. `n` is under 32,768.
    pub const fn local(n: u16) -> Self {
        Self(FIRST_LOCAL | n)
    }

    /// Whether only the input that this came from knows what it is.
    pub const fn is_local(self) -> bool {
        self.0 >= FIRST_LOCAL
    }

    /// Whether it is one of the [job's own](Self::job_table). Their series go with the first GPU of their stream, and
    /// say nothing of that GPU.
    #[inline]
    pub const fn is_of_job(self) -> bool {
        (self.0.wrapping_sub(FIRST_OF_JOB) as usize) < JOB_TABLE.len()
    }

    /// The metric's row in the table, if it has one.
    #[inline]
    pub fn info(self) -> Option<&'static MetricInfo> {
        TABLE.get(usize::from(self.0)).or_else(|| JOB_TABLE.get(usize::from(self.0.wrapping_sub(FIRST_OF_JOB))))
    }

    /// The metric whose [`MetricInfo::name`] this is.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::table().chain(Self::job_table()).find(|(_, info)| info.name == name).map(|(metric, _)| metric)
    }

    /// Every metric of a GPU, or of a process on one, that this release knows, in order of id.
    pub fn table() -> impl Iterator<Item = (Self, &'static MetricInfo)> + Clone {
        (0..).map(Self).zip(TABLE)
    }

    /// The metrics of a job's own use of CPU, memory and IO, in order of id.
    pub fn job_table() -> impl Iterator<Item = (Self, &'static MetricInfo)> + Clone {
        (FIRST_OF_JOB..).map(Self).zip(JOB_TABLE)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info() {
            Some(info) => f.write_str(info.name),
            None => write!(f, "metric_{}", self.0),
        }
    }
}

/// As its pinned id.
impl serde::Serialize for Metric {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Metric {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u16::deserialize(deserializer).map(Self)
    }
}

impl fmt::Debug for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bits of [`Metric::THROTTLE_REASONS`]. They are NVML's; other sources translate to them.
pub mod throttle {
    /// Nothing is running. This is not throttling.
    pub const IDLE: i64 = 0x1;
    /// Someone has set the clocks.
    pub const APPLICATION_CLOCKS: i64 = 0x2;
    /// The power limit.
    pub const POWER_CAP: i64 = 0x4;
    /// The hardware has cut the clocks by half or more, for heat or for power.
    pub const HARDWARE_SLOWDOWN: i64 = 0x8;
    /// Another GPU of its sync boost group is slower.
    pub const SYNC_BOOST: i64 = 0x10;
    /// The driver is keeping the temperature down.
    pub const SOFTWARE_THERMAL: i64 = 0x20;
    /// The hardware is keeping the temperature down.
    pub const HARDWARE_THERMAL: i64 = 0x40;
    /// The power supply has asked for less.
    pub const POWER_BRAKE: i64 = 0x80;
    /// The display's clock setting.
    pub const DISPLAY_CLOCK: i64 = 0x100;
    /// The board's operating limit.
    pub const BOARD_LIMIT: i64 = 0x200;
    /// The limit that keeps the chip reliable.
    pub const RELIABILITY: i64 = 0x400;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_its_own_metric() {
        for (metric, info) in Metric::table().chain(Metric::job_table()) {
            assert_eq!(Metric::from_name(info.name), Some(metric));
            assert_eq!(metric.info(), Some(info));
            assert_eq!(metric.is_of_job(), info.name.starts_with("job_"));
        }
    }

    #[test]
    fn a_local_metric_has_no_row() {
        assert!(Metric::local(0).is_local());
        assert_eq!(Metric::local(0).info(), None);
    }
}
