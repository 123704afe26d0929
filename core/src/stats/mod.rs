//! Accumulators over one series, each in fixed space and with no way to panic.
//!
//! | Type | Gives |
//! | --- | --- |
//! | [`Gauge`] | Current, least, greatest and time-weighted mean value; the integral, which for power is energy; coverage |
//! | [`Counter`] | The increase of a running total, across resets |
//! | [`Quantiles`] | Percentiles, for those who can spare the space |
//! | [`Joiner`] | The [`Segment`]s between samples, from which anything else over time can be built |
//! | [`Cadence`] | The one rule for what is a gap |
//! | [`Shape`] | The one rule for what lies between two samples |
//!
//! Values are a sample's own integers: see [`Unit::scale`](crate::Unit::scale).

mod cadence;
mod counter;
mod gauge;
mod moments;
#[doc(hidden)]
pub mod power;
#[cfg(test)]
mod properties;
mod quantiles;
mod segment;
mod shape;

pub use cadence::Cadence;
pub use counter::Counter;
pub use gauge::Gauge;
#[doc(hidden)]
pub use moments::Moments;
pub use quantiles::Quantiles;
pub use segment::{Joiner, Segment, Span, Step, TimeMean};
pub use shape::Shape;
