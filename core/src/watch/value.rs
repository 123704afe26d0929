//! What a watch gives.

use super::request::Field;
use crate::{Absence, Time};

/// Why a [`Value`] has no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Missing {
    /// Nobody watches the field.
    #[error("not watched")]
    NotWatched,
    /// The field has not been read yet.
    #[error("not read yet")]
    NotYet,
    /// The field was read, and had no value.
    #[error("absent: {}", .0.name())]
    Absent(Absence),
}

/// What is known of a field at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// Of what.
    pub field: Field,
    /// When it was read, if it was.
    pub time: Option<Time>,
    /// The number, in steps of its unit's [`scale`](crate::Unit::scale), or why there is none.
    pub value: Result<i64, Missing>,
}

impl Value {
    pub(super) const fn missing(field: Field, why: Missing) -> Self {
        Self { field, time: None, value: Err(why) }
    }

    /// The number in the metric's unit, such as watts. The unit of a metric of your own is not known here: use `value`.
    pub fn quantity(&self) -> Result<f64, Missing> {
        let unit = self.field.metric.info().ok_or(Missing::NotWatched)?.unit;
        self.value.map(|raw| unit.quantity(raw))
    }
}

/// The most values that [`in_batches`] delivers at once.
pub const BATCH: usize = 16;

/// Hands `values` to `deliver`, up to [`BATCH`] at a time, and stops at its first error.
///
/// A batch is complete before it is delivered, so `deliver` may use whatever the values are drawn from.
pub fn in_batches<T: Copy, E>(
    values: impl IntoIterator<Item = T>,
    mut deliver: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    let mut values = values.into_iter().fuse();
    while let Some(first) = values.next() {
        let mut batch = [first; BATCH];
        let more = batch.iter_mut().skip(1).zip(&mut values).map(|(to, value)| *to = value).count();
        deliver(batch.get(..=more).unwrap_or_default())?;
    }
    Ok(())
}
