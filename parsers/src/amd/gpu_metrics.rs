//! The binary `gpu_metrics` table, as far as it says what the text files do not: energy and throttling.
//!
//! Its other fields change their units from one firmware to the next, so they are left alone.

/// Why a table could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// There are fewer bytes than the header needs, or than it promises.
    #[error("the gpu_metrics table is cut short")]
    Truncated,
    /// No layout is known for this version at this size.
    #[error("gpu_metrics version {}.{} of {size} bytes is not known", version.0, version.1)]
    Unknown {
        /// The format and content revisions.
        version: (u8, u8),
        /// The size that the header gives.
        size: u16,
    },
}

/// One reading of the table. What the version or the firmware lacks is `None`.
///
/// ```
/// use gpulse_parsers::amd::GpuMetrics;
///
/// let mut table = [0xFF; 288];
/// table[..4].copy_from_slice(&[32, 1, 1, 4]);
/// table[24..32].copy_from_slice(&(3u64 << 16).to_le_bytes());
/// assert_eq!(GpuMetrics::parse(&table).unwrap().energy_mj, Some(3000));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuMetrics {
    /// The format and content revisions. Format 1 is for discrete cards, and the others for APUs.
    pub version: (u8, u8),
    /// The energy counter, taking a count as 2⁻¹⁶ J. Before version 1.4 that is false for consumer cards.
    pub energy_mj: Option<u64>,
    /// The temperature of the die's hottest spot.
    pub junction_celsius: Option<u16>,
    /// What holds the clocks down. Bits whose meaning depends on the chip are not given.
    pub throttling: Option<Throttling>,
}

/// The two ways in which a table tells of throttling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Throttling {
    /// The limits in force now, as the driver's `SMU_THROTTLER_*` bits.
    Status(u64),
    /// How long each limit has been in force.
    Residency(Residency),
}

/// Counters of the firmware's ticks. Each wraps at 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Residency {
    /// All ticks, throttled or not.
    pub ticks: Option<u32>,
    /// Ticks under the PROCHOT signal.
    pub prochot: Option<u32>,
    /// Ticks at each power limit.
    pub power: [Option<u32>; 3],
    /// Ticks at each temperature limit.
    pub heat: [Option<u32>; 3],
}

/// Where one version keeps its fields.
#[derive(Clone, Copy)]
struct Layout {
    size: u16,
    energy: Option<usize>,
    junction: Option<usize>,
    throttling: ThrottlingAt,
}

#[derive(Clone, Copy)]
enum ThrottlingAt {
    Nowhere,
    Status(usize),
    /// Ticks, PROCHOT, power, and the heat of socket, regulator and memory.
    InstinctCounters(usize),
    /// PROCHOT, three power limits, and the heat of cores, graphics and SoC.
    ApuCounters(usize),
}

impl Layout {
    fn of(version: (u8, u8)) -> Option<Self> {
        use ThrottlingAt::{ApuCounters, InstinctCounters, Nowhere, Status};
        let (size, energy, junction, throttling) = match version {
            // Its energy counter has 32 bits, in no known unit.
            (1, 0) => (80, None, Some(18), Nowhere),
            (1, 1) => (96, Some(24), Some(6), Nowhere),
            (1, 2) => (104, Some(24), Some(6), Nowhere),
            (1, 3) => (120, Some(24), Some(6), Status(112)),
            (1, 4) => (288, Some(24), Some(4), Nowhere),
            (1, 5) => (360, Some(88), Some(4), Nowhere),
            (1, 6) => (1664, Some(16), Some(4), InstinctCounters(32)),
            (1, 7) => (2208, Some(24), Some(4), InstinctCounters(40)),
            (1, 8) => (3872, Some(24), Some(4), InstinctCounters(40)),
            (2, 0 | 1) => (120, None, None, Nowhere),
            (2, 2) => (128, None, None, Status(120)),
            (2, 3) => (152, None, None, Status(120)),
            (2, 4) => (168, None, None, Status(120)),
            (3, 0) => (264, None, None, ApuCounters(228)),
            _ => return None,
        };
        Some(Self { size, energy, junction, throttling })
    }
}

/// The version that has no fixed layout: a count, and then a code before each attribute's values.
const SELF_DESCRIBING: (u8, u8) = (1, 9);

/// The attributes of a self-describing table that are read, by id.
struct Attributes([Option<u64>; Self::COUNT]);

impl Attributes {
    const HOTSPOT: usize = 0;
    const ENERGY: usize = 7;
    /// The first of the counters of [`ThrottlingAt::InstinctCounters`], which follow in that order.
    const TICKS: usize = 9;
    const COUNT: usize = Self::TICKS + 6;

    /// Reads what follows the header. `None` if an attribute has a type of unknown size, or runs past the end.
    fn parse(body: &[u8]) -> Option<Self> {
        let (count, mut rest) = body.split_first_chunk()?;
        let mut values = [None; Self::COUNT];
        for _ in 0..i32::from_le_bytes(*count) {
            let (code, after) = rest.split_first_chunk()?;
            let bits = |shift: u32, width: u32| (u64::from_le_bytes(*code) >> shift & ((1 << width) - 1)) as usize;
            let (kind, id, instances) = (bits(20, 4), bits(10, 10), bits(0, 10));
            // The types are unsigned and signed by turns, of 1, 2, 4 and 8 bytes.
            let width = *[1, 2, 4, 8].get(kind / 2)?;
            let (all, after) = after.split_at_checked(width * instances)?;
            if let (Some(value), Some(first)) = (values.get_mut(id), all.get(..width)) {
                let number = first.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
                *value = first.iter().any(|&byte| byte != 0xFF).then_some(number);
            }
            rest = after;
        }
        Some(Self(values))
    }

    fn metrics(&self) -> GpuMetrics {
        // Only differences matter, so a wider counter may be cut to 32 bits.
        let counters = core::array::from_fn(|n| self.0[Self::TICKS + n].map(|count| count as u32));
        GpuMetrics {
            version: SELF_DESCRIBING,
            energy_mj: self.0[Self::ENERGY].and_then(millijoules),
            junction_celsius: self.0[Self::HOTSPOT].filter(|&celsius| celsius < 0xFFFF).map(|celsius| celsius as u16),
            throttling: Residency::of_instinct(counters).if_any(),
        }
    }
}

impl Residency {
    fn of_instinct([ticks, prochot, power, socket, regulator, memory]: [Option<u32>; 6]) -> Self {
        Self { ticks, prochot, power: [power, None, None], heat: [socket, regulator, memory] }
    }

    fn if_any(self) -> Option<Throttling> {
        let has_any = self.power.iter().chain(&self.heat).chain([&self.prochot]).any(Option::is_some);
        has_any.then_some(Throttling::Residency(self))
    }
}

impl GpuMetrics {
    /// Reads a table of version 1.0 to 1.9, 2.0 to 2.4 or 3.0. Bytes after its end are ignored.
    pub fn parse(bytes: &[u8]) -> Result<Self, TableError> {
        let &[low, high, format, content] = bytes.first_chunk().ok_or(TableError::Truncated)?;
        let (version, size) = ((format, content), u16::from_le_bytes([low, high]));
        if version == SELF_DESCRIBING {
            let table = bytes.get(..usize::from(size)).ok_or(TableError::Truncated)?;
            let attributes = table.get(4..).and_then(Attributes::parse);
            return attributes.map(|attributes| attributes.metrics()).ok_or(TableError::Unknown { version, size });
        }
        let layout = Layout::of(version).filter(|layout| layout.size == size);
        let layout = layout.ok_or(TableError::Unknown { version, size })?;
        let table = bytes.get(..usize::from(size)).ok_or(TableError::Truncated)?;
        Ok(Self {
            version,
            energy_mj: layout.energy.and_then(|at| field(table, at)).map(u64::from_le_bytes).and_then(millijoules),
            junction_celsius: layout.junction.and_then(|at| field(table, at)).map(u16::from_le_bytes),
            throttling: throttling(table, layout.throttling),
        })
    }
}

/// The driver fills the table with ones before it writes the fields that it has.
fn field<const N: usize>(table: &[u8], at: usize) -> Option<[u8; N]> {
    table.get(at..)?.first_chunk().copied().filter(|bytes| *bytes != [0xFF; N])
}

/// Firmware with no counter leaves it at 0, which a running GPU's never is.
fn millijoules(counts: u64) -> Option<u64> {
    (counts != 0).then_some(((u128::from(counts) * 1000) >> 16) as u64)
}

fn throttling(table: &[u8], location: ThrottlingAt) -> Option<Throttling> {
    let counters = |at| core::array::from_fn(|n| field(table, at + 4 * n).map(u32::from_le_bytes));
    let residency = match location {
        ThrottlingAt::Nowhere => return None,
        ThrottlingAt::Status(at) => return field(table, at).map(u64::from_le_bytes).map(Throttling::Status),
        ThrottlingAt::InstinctCounters(at) => {
            let [counters @ .., _]: [_; 7] = counters(at);
            Residency::of_instinct(counters)
        }
        ThrottlingAt::ApuCounters(at) => {
            let [prochot, sustained, fast, slow, cores, graphics, soc] = counters(at);
            Residency { ticks: None, prochot, power: [sustained, fast, slow], heat: [cores, graphics, soc] }
        }
    };
    residency.if_any()
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    fn table(version: (u8, u8), size: u16, fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut table = std::vec![0xFF; usize::from(size)];
        for (at, bytes) in [(0, &size.to_le_bytes()[..]), (2, &[version.0, version.1])].iter().chain(fields) {
            table[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        table
    }

    fn parse(version: (u8, u8), size: u16, fields: &[(usize, &[u8])]) -> GpuMetrics {
        GpuMetrics::parse(&table(version, size, fields)).unwrap()
    }

    #[test]
    fn energy_is_found_in_each_version_that_has_it() {
        let counts = (5_000_000u64 << 16 | 1 << 15).to_le_bytes();
        for (content, size, at) in
            [(3, 120, 24), (4, 288, 24), (5, 360, 88), (6, 1664, 16), (7, 2208, 24), (8, 3872, 24)]
        {
            assert_eq!(parse((1, content), size, &[(at, &counts)]).energy_mj, Some(5_000_000_500), "1.{content}");
        }
    }

    #[test]
    fn ones_and_an_energy_of_zero_are_absent() {
        for (version, size) in
            [((1, 0), 80), ((1, 3), 120), ((1, 6), 1664), ((2, 1), 120), ((2, 4), 168), ((3, 0), 264)]
        {
            let blank = GpuMetrics { version, energy_mj: None, junction_celsius: None, throttling: None };
            assert_eq!(parse(version, size, &[]), blank);
        }
        assert_eq!(parse((1, 3), 120, &[(24, &[0; 8])]).energy_mj, None);
    }

    #[test]
    fn the_common_status_bits_are_given() {
        for (version, size, at) in [((1, 3), 120, 112), ((2, 2), 128, 120), ((2, 3), 152, 120), ((2, 4), 168, 120)] {
            let metrics = parse(version, size, &[(at, &(1u64 << 36).to_le_bytes())]);
            assert_eq!(metrics.throttling, Some(Throttling::Status(1 << 36)));
        }
    }

    #[test]
    fn residency_counters_are_sorted_by_cause() {
        let counters: Vec<u8> = (1..=7u32).flat_map(u32::to_le_bytes).collect();
        let instinct =
            Residency { ticks: Some(1), prochot: Some(2), power: [Some(3), None, None], heat: [4, 5, 6].map(Some) };
        let apu = Residency { ticks: None, prochot: Some(1), power: [2, 3, 4].map(Some), heat: [5, 6, 7].map(Some) };
        for (version, size, at, expected) in
            [((1, 6), 1664, 32, instinct), ((1, 8), 3872, 40, instinct), ((3, 0), 264, 228, apu)]
        {
            assert_eq!(parse(version, size, &[(at, &counters)]).throttling, Some(Throttling::Residency(expected)));
        }
    }

    #[test]
    fn an_unknown_version_or_size_is_not_guessed_at() {
        for (version, size) in [((1, 10), 400), ((1, 3), 128), ((0, 0), 4)] {
            assert_eq!(GpuMetrics::parse(&table(version, size, &[])), Err(TableError::Unknown { version, size }));
        }
    }

    /// A table of version 1.9, from each attribute's type, id and values.
    fn described(attributes: &[(u64, u64, &[u64])]) -> Vec<u8> {
        let mut body = Vec::from((attributes.len() as u32).to_le_bytes());
        for &(kind, id, values) in attributes {
            body.extend((2 << 24 | kind << 20 | id << 10 | values.len() as u64).to_le_bytes());
            body.extend(values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(1 << (kind / 2))));
        }
        table((1, 9), 4 + body.len() as u16, &[(4, &body)])
    }

    #[test]
    fn a_self_describing_table_is_read_by_id() {
        let whole = described(&[
            (2, 0, &[61]),
            (2, 35, &[2100; 8]),
            (6, 7, &[5 << 16]),
            (4, 9, &[1000]),
            (4, 10, &[u64::MAX]),
            (6, 11, &[1 << 32 | 250]),
            (0, 900, &[1, 2, 3]),
            (4, 14, &[7]),
        ]);
        let residency =
            Residency { ticks: Some(1000), prochot: None, power: [Some(250), None, None], heat: [None, None, Some(7)] };
        let metrics = GpuMetrics::parse(&whole).unwrap();
        assert_eq!((metrics.energy_mj, metrics.junction_celsius), (Some(5000), Some(61)));
        assert_eq!(metrics.throttling, Some(Throttling::Residency(residency)));
        assert!((0..whole.len()).all(|length| GpuMetrics::parse(&whole[..length]) == Err(TableError::Truncated)));
        assert!(matches!(GpuMetrics::parse(&described(&[(8, 3, &[1])])), Err(TableError::Unknown { .. })));
    }

    #[test]
    fn every_cut_is_noticed() {
        let whole = table((1, 3), 120, &[]);
        for length in 0..whole.len() {
            assert_eq!(GpuMetrics::parse(&whole[..length]), Err(TableError::Truncated));
        }
    }
}
