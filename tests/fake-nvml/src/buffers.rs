//! The driver's histories of power and utilisation, with the depth, rate and jitter that an H100's have.

use crate::abi::{self, BufferedSample, Code, Handle};
use crate::call::{Call, Out, exports};
use crate::conventions::{UTIL_STEP_US, narrow_value};
use crate::script::Key;

/// A ring of samples. Sample `n` is taken at `n` times the spacing, and up to `lateness_us` after that.
struct Ring {
    depth: usize,
    spacing_us: i64,
    lateness_us: i64,
    /// With `slow_buffer=1`, it takes one sample of this many.
    thinning: i64,
}

/// 49.6 samples a second, 6 to 34 ms apart.
const POWER: Ring = Ring { depth: 119, spacing_us: 20_161, lateness_us: 14_000, thinning: 50 };
const UTIL: Ring = Ring { depth: 71, spacing_us: UTIL_STEP_US, lateness_us: 1, thinning: 1 };
/// How far one sample's timestamp moves from one drain to the next.
const WOBBLE_US: i64 = 160;
/// How long before the script's start the driver began to sample, in samples.
const HISTORY: i64 = 200;

exports! {
    fn nvmlDeviceGetSamples(
        device: Handle, kind: u32, last_seen: u64, value_type: Out<u32>, count: Out<u32>, samples: Out<BufferedSample>
    ) about device |call| {
        call.whole()?.setting(Key::Buffers)?;
        let percent = |key, time_us| Ok(call.undivided()?.setting_at(key, time_us)? as u32);
        let read = |n: i64, time_us| match kind {
            abi::SAMPLES_POWER => Ok(power_mw(&call, time_us)? + call.count(Key::Serial) as u32 * (n + HISTORY) as u32),
            abi::SAMPLES_GPU_UTIL => percent(Key::Util, time_us),
            abi::SAMPLES_MEM_UTIL => percent(Key::MemUtil, time_us),
            _ => Err(abi::NOT_SUPPORTED),
        };
        read(0, call.scene.time_us)?;
        let ring = if kind == abi::SAMPLES_POWER { POWER } else { UTIL };
        value_type.set(abi::VALUE_U32)?;
        if samples.0.is_null() {
            return count.set(ring.depth as u32);
        }
        let capacity = Some(count.get()? as usize).filter(|&capacity| capacity > 0).ok_or(abi::INVALID_ARGUMENT)?;
        let wobble_us = if call.text("stamps").is_some() { 0 } else { scatter(call.scene.time_us, WOBBLE_US) };
        let mut found = Vec::with_capacity(ring.depth);
        for (n, time_us) in ring.newest_first(&call) {
            let time_stamp = call.stamp(time_us - wobble_us);
            if time_stamp > last_seen && found.len() < capacity {
                found.push(BufferedSample { time_stamp, sample_value: narrow_value(read(n, time_us)?) });
            }
        }
        if found.is_empty() { Err(abi::NOT_FOUND) } else { samples.fill(&count, found.into_iter().rev()) }
    };
}

impl Ring {
    /// The number and the time of each sample that it holds.
    fn newest_first(&self, call: &Call) -> impl Iterator<Item = (i64, i64)> {
        let now_us = call.scene.time_us;
        let numbers = (-HISTORY..=now_us.div_euclid(self.spacing_us)).rev();
        let timed = numbers.map(|n| (n, n * self.spacing_us + scatter(n, self.lateness_us)));
        let taken = move |&(n, time_us): &(i64, i64)| {
            time_us <= now_us
                && call.machine.clock.monotonic_us(time_us) > 0
                && call.setting_at(Key::Buffers, time_us) == Ok(1.0)
                && (n % self.thinning == 0 || call.setting_at(Key::SlowBuffer, time_us) == Ok(0.0))
        };
        timed.filter(taken).take(self.depth)
    }
}

/// What the power sensor shows at a time.
pub(crate) fn power_mw(call: &Call, time_us: i64) -> Result<u32, Code> {
    let noise_mw = (call.whole()?.setting_at(Key::Noise, time_us)? * 1e3) as i64;
    let scripted_mw = (call.setting_at(Key::Power, time_us)? * 1e3).round() as i64;
    Ok((scripted_mw - noise_mw + scatter(time_us, 2 * noise_mw + 1)).max(0) as u32)
}

/// A number below `bound` that looks random, and is the same for the same seed.
fn scatter(seed: i64, bound: i64) -> i64 {
    let mixed = (seed as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as i64 % bound
}
