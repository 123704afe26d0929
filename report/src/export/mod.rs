//! The samples in other formats. Each export is a [`Sink`](gpulse_core::Sink) over a [`Write`](std::io::Write).
//!
//! A sink cannot fail, so an export keeps its first error, writes no more, and returns it from `finish`. One that is
//! flushed, as a live stream is once a second, writes out all that it has.
//!

mod context;
mod jsonl;
mod output;

pub use jsonl::Jsonl;
