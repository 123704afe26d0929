//! The part of a name's estimate that lies in a window. The parts of adjoining windows add up to the whole.

use gpulse_core::phase::{Estimate, Method};

use super::curve::NameSums;
use crate::numbers::seconds;

/// `None` if the name was never open in the window, or had no power there.
///
/// `ceiling_w` is what each uncovered second has added to the bound of `whole`.
pub(super) fn cut(whole: Estimate, sums: NameSums, ceiling_w: f64) -> Option<Estimate> {
    let uncovered_j = |time_us: i64, covered_us: i64| ceiling_w * seconds(time_us - covered_us);
    let mut part = whole;
    part.time_us = sums.time_us;
    part.covered_us = sums.covered_us;
    if whole.method == Method::Extrapolated {
        let share = if whole.time_us > 0 { sums.time_us as f64 / whole.time_us as f64 } else { 1.0 };
        part.energy_j *= share;
        part.error_j *= share;
        return Some(part);
    }
    let share = if sums.uncut_j > 0.0 { (sums.energy_j / sums.uncut_j).clamp(0.0, 1.0) } else { 0.0 };
    // The name's own bound holds for every occurrence alike. How each differs from the rest cancels out in the whole.
    let common_j = share * (whole.error_j - uncovered_j(whole.time_us, whole.covered_us)).max(0.0);
    let own_j = ((1.0 - share) * sums.squared_errors).sqrt();
    part.energy_j *= share;
    part.error_j = common_j + own_j + uncovered_j(sums.time_us, sums.covered_us);
    (sums.covered_us > 0 || sums.time_us == 0).then_some(part)
}
