//! Conversions of time, and the three functions that the fit needs, to a few parts in a million.
//!
//! A general library's are exact to the last bit, and take a kilobyte more of a microcontroller's flash.

use core::f32::consts::{LN_2, LOG2_E};

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const BIAS: i32 = f32::MAX_EXP - 1;

/// `e` to the `x`, for an `x` that is not above 0.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn exp(x: f32) -> f32 {
    let twos = (x.max(-80.0) * LOG2_E - 0.5) as i32;
    let rest = x.max(-80.0) - twos as f32 * LN_2;
    let series = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    series.iter().fold(1.0 / 720.0, |sum, term| sum * rest + term)
        * f32::from_bits(((twos + BIAS) as u32) << FRACTION_BITS)
}

/// The natural logarithm of a positive `x`.
pub(super) fn ln(x: f32) -> f32 {
    let twos = (x.to_bits() >> FRACTION_BITS) as i32 - BIAS;
    let rest = f32::from_bits(x.to_bits() & ((1 << FRACTION_BITS) - 1) | 1.0_f32.to_bits());
    let ratio = (rest - 1.0) / (rest + 1.0);
    let series = [1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0, 1.0];
    twos as f32 * LN_2 + 2.0 * ratio * series.iter().fold(1.0 / 9.0, |sum, term| sum * ratio * ratio + term)
}

/// The square root; 0 for anything that is not positive.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn sqrt(x: f32) -> f32 {
    // Halving the exponent gives a start within 7%.
    let start = f32::from_bits(x.to_bits() / 2 + 1.0_f32.to_bits() / 2);
    if x > 0.0 { (0..3).fold(start, |root, _| 0.5 * (root + x.min(f32::MAX) / root)) } else { 0.0 }
}

pub(super) fn square(x: f32) -> f32 {
    x * x
}

/// Microseconds as a float, saturating at 35 minutes: a microcontroller converts 32 bits in hardware.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn float_us(us: i64) -> f32 {
    us.clamp(i32::MIN.into(), i32::MAX.into()) as i32 as f32
}

/// The indices of the bits that are 1, lowest first.
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let index = bits.trailing_zeros() as usize;
        bits &= bits.checked_sub(1)?;
        Some(index)
    })
}

pub(super) fn seconds(us: i64) -> f64 {
    us as f64 * 1e-6
}

pub(super) fn saturate(us: i64) -> u32 {
    u32::try_from(us).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_standard_library() {
        for x in (0..3000).map(|step| 1e-9 * 1.013_f32.powi(step)) {
            assert!((sqrt(x) / x.sqrt() - 1.0).abs() < 1e-6, "{x}");
            assert!((ln(x) - x.ln()).abs() < 1e-5, "{x}");
            assert!((exp(-x) - (-x).exp()).abs() < 5e-7, "{x}");
        }
        assert_eq!([sqrt(0.0), sqrt(-1.0), sqrt(f32::NAN), exp(0.0)], [0.0, 0.0, 0.0, 1.0]);
    }
}
