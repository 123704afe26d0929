//! Arithmetic on figures that may be unknown.

/// To six decimal places, which keeps the noise of floating point out of the JSON.
pub(crate) fn rounded(value: f64) -> f64 {
    if value.abs() < 1e9 { (value * 1e6).round() / 1e6 } else { value.round() }
}

/// The sum of those that are known; `None` if none is.
pub(crate) fn sum_known(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values.into_iter().flatten().reduce(|sum, value| sum + value).map(rounded)
}

pub(crate) fn seconds(us: i64) -> f64 {
    us as f64 / 1e6
}
