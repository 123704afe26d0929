//! The metrics that are read by asking for their present value.

use std::ops::RangeInclusive;

use gpulse_core::{Absence, Meaning, Metric, MetricSet};

use super::abi::{self, Handle, MemoryV1, MemoryV2, Temperature, Utilization};
use super::api::{Api, get};
use super::error::Error;

pub(super) const MEMORY: MetricSet =
    MetricSet::of(&[Metric::MEM_USED, Metric::MEM_FREE, Metric::MEM_TOTAL, Metric::MEM_RESERVED]);

pub(super) const PERCENT: RangeInclusive<i64> = 0..=100;
const CELSIUS: RangeInclusive<i64> = -100..=250;
const MEGAHERTZ: RangeInclusive<i64> = 0..=100_000;
const MILLIWATTS: RangeInclusive<i64> = 0..=100_000_000;
const COUNT: RangeInclusive<i64> = 0..=i64::MAX;

/// What has been learnt about how to ask one GPU.
#[derive(Default)]
pub(super) struct Gauges {
    /// The metrics whose newer call it does not support. An unsupported call can cost a hundred times a good one.
    needs_older_call: MetricSet,
    /// The highest power limit seen, in milliwatts.
    power_limit_mw: Option<i64>,
    /// Whether the older call for power gives a mean.
    averages_power: Option<bool>,
    /// By kind of clock. They never change, and asking takes 1 to 2 ms each.
    max_clocks: [Option<i64>; 3],
}

impl Gauges {
    /// Starts one poll of the GPU.
    pub(super) fn poll<'a>(&'a mut self, api: &'a Api, gpu: Handle) -> Poll<'a> {
        Poll { gauges: self, api, gpu, fell_back: MetricSet::EMPTY, memory: None, utilization: None }
    }
}

#[derive(Clone, Copy)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
    reserved: Option<u64>,
}

/// One poll of a GPU, in which a call that gives several metrics is made once.
pub(super) struct Poll<'a> {
    gauges: &'a mut Gauges,
    api: &'a Api,
    gpu: Handle,
    /// The metrics that the older call gave this once, because the newer one failed.
    fell_back: MetricSet,
    memory: Option<Result<Memory, Error>>,
    utilization: Option<Result<Utilization, Error>>,
}

impl Poll<'_> {
    /// A metric's value, in the steps of its unit.
    pub(super) fn value(&mut self, metric: Metric) -> Result<i64, Error> {
        let (api, gpu) = (self.api, self.gpu);
        let clock = |clock| milli(get(|mhz| api.clock(gpu, clock, mhz))?, MEGAHERTZ);
        let ecc = |kind| within(get(|count| api.ecc_errors(gpu, kind, abi::ECC_VOLATILE, count))?, COUNT);
        match metric {
            Metric::GPU_UTIL => milli(self.utilization()?.gpu, PERCENT),
            Metric::MEM_UTIL => milli(self.utilization()?.memory, PERCENT),
            Metric::ENC_UTIL => milli(get(|percent| api.encoder_utilization(gpu, percent, &mut 0))?, PERCENT),
            Metric::DEC_UTIL => milli(get(|percent| api.decoder_utilization(gpu, percent, &mut 0))?, PERCENT),
            Metric::MEM_TOTAL => within(self.memory()?.total, COUNT),
            Metric::MEM_USED => self.part_of_memory(|memory| Some(memory.used)),
            Metric::MEM_FREE => self.part_of_memory(|memory| Some(memory.free)),
            Metric::MEM_RESERVED => self.part_of_memory(|memory| memory.reserved),
            Metric::POWER => self.power(),
            Metric::POWER_LIMIT => self.power_limit(),
            Metric::ENERGY | Metric::MODULE_ENERGY => within(get(|millijoules| api.energy(gpu, millijoules))?, COUNT),
            Metric::TEMPERATURE => self.temperature(),
            Metric::MEM_TEMPERATURE => match api.field(gpu, abi::FIELD_MEMORY_TEMPERATURE, 0)? {
                // What boards without the sensor say.
                0 => Err(Error::UNSUPPORTED),
                celsius => milli(celsius, CELSIUS),
            },
            Metric::SM_CLOCK => clock(abi::CLOCK_SM),
            Metric::MEM_CLOCK => clock(abi::CLOCK_MEM),
            Metric::GRAPHICS_CLOCK => clock(abi::CLOCK_GRAPHICS),
            Metric::MAX_SM_CLOCK => self.max_clock(abi::CLOCK_SM),
            Metric::MAX_MEM_CLOCK => self.max_clock(abi::CLOCK_MEM),
            Metric::MAX_GRAPHICS_CLOCK => self.max_clock(abi::CLOCK_GRAPHICS),
            Metric::THROTTLE_REASONS => self.throttle_reasons(),
            Metric::PSTATE => within(get(|state| api.pstate(gpu, state))?, 0..=abi::PSTATE_SLOWEST.into()),
            Metric::FAN => milli(get(|percent| api.fan(gpu, percent))?, 0..=1000),
            Metric::ECC_CORRECTED => ecc(abi::ECC_CORRECTED),
            Metric::ECC_UNCORRECTED => ecc(abi::ECC_UNCORRECTED),
            _ => Err(Error::UNSUPPORTED),
        }
    }

    /// What the [`value`](Self::value) just given stands for.
    pub(super) fn meaning(&mut self, metric: Metric) -> Meaning {
        match metric {
            Metric::ENERGY | Metric::MODULE_ENERGY | Metric::ECC_CORRECTED | Metric::ECC_UNCORRECTED => {
                Meaning::Counter
            }
            Metric::GPU_UTIL | Metric::MEM_UTIL | Metric::ENC_UTIL | Metric::DEC_UTIL => Meaning::Mean,
            Metric::POWER
                if (self.gauges.needs_older_call | self.fell_back).contains(metric) && self.averages_power() =>
            {
                Meaning::Mean
            }
            _ => Meaning::Point,
        }
    }

    /// Refuses a power that the board cannot draw, as some laptops report when they wake.
    pub(super) fn plausible_power(&mut self, milliwatts: i64) -> Result<i64, Error> {
        const TIMES_THE_LIMIT: i64 = 3;
        let is_beyond = |limit_mw: i64| limit_mw > 0 && milliwatts > TIMES_THE_LIMIT * limit_mw;
        if self.gauges.power_limit_mw.is_none_or(is_beyond) {
            // It may have been raised. 0 stands for a GPU that has none, so that it is not asked again.
            self.gauges.power_limit_mw = self.gauges.power_limit_mw.max(Some(self.power_limit().unwrap_or(0)));
        }
        if self.gauges.power_limit_mw.is_some_and(is_beyond) {
            Err(Error::IMPLAUSIBLE)
        } else {
            within(milliwatts, MILLIWATTS)
        }
    }

    /// Whether the energy counter is that of a module with a CPU in it, as a GH200's is.
    pub(super) fn is_on_a_module(&self) -> bool {
        let power = |scope| self.api.field(self.gpu, abi::FIELD_POWER_INSTANT, scope);
        power(abi::SCOPE_MODULE).is_ok_and(|module| power(abi::SCOPE_GPU).is_ok_and(|gpu| module > gpu))
    }

    fn newer_or_older<T>(
        &mut self,
        metric: Metric,
        newer: impl FnOnce(&Api, Handle) -> Result<T, Error>,
        older: impl FnOnce(&Api, Handle) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.gauges.needs_older_call.contains(metric) {
            match newer(self.api, self.gpu) {
                Err(error) if error.is_permanent() => self.gauges.needs_older_call.insert(metric),
                // It is tried again next time. Only if both calls fail is there no value.
                Err(error) if error.absence() != Absence::Lost => {
                    return older(self.api, self.gpu).inspect(|_| self.fell_back.insert(metric)).map_err(|_| error);
                }
                answer => return answer,
            }
        }
        older(self.api, self.gpu)
    }

    fn utilization(&mut self) -> Result<Utilization, Error> {
        *self.utilization.get_or_insert_with(|| {
            let mut rates = Utilization::ZERO;
            self.api.utilization(self.gpu, &mut rates).map(|()| rates)
        })
    }

    fn memory(&mut self) -> Result<Memory, Error> {
        let memory = self.memory.unwrap_or_else(|| self.newer_or_older(Metric::MEM_TOTAL, memory_v2, memory_v1));
        // A GPU that shares the host's memory may give a total of 0.
        self.memory
            .insert(memory)
            .and_then(|memory| if memory.total > 0 { Ok(memory) } else { Err(Error::UNSUPPORTED) })
    }

    fn part_of_memory(&mut self, part: fn(Memory) -> Option<u64>) -> Result<i64, Error> {
        let memory = self.memory()?;
        // Libraries that interpose on NVML have given more than the total.
        within(part(memory).ok_or(Error::UNSUPPORTED)?, 0..=within(memory.total, COUNT)?)
    }

    fn max_clock(&mut self, clock: u32) -> Result<i64, Error> {
        let known = &mut self.gauges.max_clocks[clock as usize];
        let value = known.map_or_else(|| milli(get(|mhz| self.api.max_clock(self.gpu, clock, mhz))?, MEGAHERTZ), Ok)?;
        Some(*known.insert(value)).filter(|&value| value > 0).ok_or(Error::UNSUPPORTED)
    }

    fn power(&mut self) -> Result<i64, Error> {
        // After GA100, the older call gives the last second's mean, which hides what fast polling is meant to see.
        let milliwatts = self.newer_or_older(
            Metric::POWER,
            |api, gpu| api.field(gpu, abi::FIELD_POWER_INSTANT, abi::SCOPE_GPU),
            |api, gpu| get(|milliwatts| api.power(gpu, milliwatts)).map(i64::from),
        )?;
        self.plausible_power(milliwatts)
    }

    fn averages_power(&mut self) -> bool {
        const GA100: (i32, i32) = (8, 0);
        *self.gauges.averages_power.get_or_insert_with(|| {
            get(|(major, minor)| self.api.compute_capability(self.gpu, major, minor)).is_ok_and(|chip| chip > GA100)
        })
    }

    fn power_limit(&mut self) -> Result<i64, Error> {
        let milliwatts = self.newer_or_older(
            Metric::POWER_LIMIT,
            |api, gpu| get(|milliwatts| api.enforced_power_limit(gpu, milliwatts)),
            |api, gpu| get(|milliwatts| api.managed_power_limit(gpu, milliwatts)),
        )?;
        within(milliwatts, MILLIWATTS)
    }

    fn temperature(&mut self) -> Result<i64, Error> {
        let newer = |api: &Api, gpu| {
            let mut asked =
                Temperature { version: abi::TEMPERATURE_VERSION, sensor_type: abi::SENSOR_DIE, temperature: 0 };
            api.temperature_v2(gpu, &mut asked).map(|()| i64::from(asked.temperature))
        };
        let older = |api: &Api, gpu| get(|celsius| api.temperature_v1(gpu, abi::SENSOR_DIE, celsius)).map(i64::from);
        milli(self.newer_or_older(Metric::TEMPERATURE, newer, older)?, CELSIUS)
    }

    fn throttle_reasons(&mut self) -> Result<i64, Error> {
        let bits = self.newer_or_older(
            Metric::THROTTLE_REASONS,
            |api, gpu| get(|bits| api.event_reasons(gpu, bits)),
            |api, gpu| get(|bits| api.throttle_reasons(gpu, bits)),
        )?;
        within(bits, COUNT)
    }
}

fn memory_v2(api: &Api, gpu: Handle) -> Result<Memory, Error> {
    let mut info = MemoryV2 { version: abi::MEMORY_VERSION, ..MemoryV2::ZERO };
    api.memory_v2(gpu, &mut info)?;
    Ok(Memory { total: info.total, free: info.free, used: info.used, reserved: Some(info.reserved) })
}

fn memory_v1(api: &Api, gpu: Handle) -> Result<Memory, Error> {
    let mut info = MemoryV1::ZERO;
    api.memory_v1(gpu, &mut info)?;
    Ok(Memory { total: info.total, free: info.free, used: info.used, reserved: None })
}

fn within(number: impl TryInto<i64>, range: RangeInclusive<i64>) -> Result<i64, Error> {
    number.try_into().ok().filter(|number| range.contains(number)).ok_or(Error::IMPLAUSIBLE)
}

/// A whole number of units, in thousandths.
pub(super) fn milli(number: impl TryInto<i64>, range: RangeInclusive<i64>) -> Result<i64, Error> {
    Ok(within(number, range)? * 1000)
}
