//! The Rust half of the browser viewer. It runs in a worker; the page around it is in `page/`.
//!
//! A [`loader`] reads each file once, with the readers that the command line uses, into a [`store`] in memory. The
//! [`run`] then answers each zoom by replaying the stores: into the report's own summarizer for the figures, and
//! into an [`envelope`] for each line of the charts. Only [`binding`] knows of JavaScript, so the rest is tested natively.
//!
//! Times that end in `_s` count seconds from the start of the run, which a JavaScript number holds to the microsecond.

mod bands;
mod binding;
mod envelope;
mod error;
mod frame;
mod input;
mod loader;
mod overview;
mod run;
mod store;
mod zone;
