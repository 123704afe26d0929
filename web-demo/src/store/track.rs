//! What a store knows of each series.

use gpulse_core::stats::{Joiner, Span};
use gpulse_core::{Reading, Series};

/// One series of a store.
#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) series: Series,
    /// Whether its samples came with times. If not, each round of readings is placed one second after the last.
    pub(crate) is_timed: bool,
    /// The time that its samples span, present or not.
    pub(crate) span: Span,
    /// How many of its samples have a value.
    pub(crate) values: u64,
    pub(super) joiner: Joiner,
    /// The latest reading and the number of its block. Each block starts afresh, so that it can be read alone.
    pub(super) base: Option<(usize, Reading)>,
    /// The track whose sample last came next. Logs repeat their order, so this nearly always saves a search.
    pub(super) successor: usize,
}
