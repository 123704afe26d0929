//! The formats that have a grammar of their own. Each is one module, and one line in [`FORMATS`].
//!
//! A format only turns lines into rows. Prefixes, dates between samples, GPU identity, time zones and limits are
//! dealt with around it.

mod amd_smi;
mod amd_smi_metric;
mod dcgmi;
mod gpustat;
mod grammar;
mod jsonl;
mod output;
mod rocm_smi;
mod smi_report;
mod smi_stats;
mod tegrastats;

use alloc::boxed::Box;

use self::grammar::Grammar;
pub(super) use self::output::{Context, Output, Rejection};
pub(super) use self::rocm_smi::LABELS as ROCM_SMI_LABELS;
use super::lines::Line;
use super::outcome::{Flaw, Limit};
use super::row::Scanned;

const FORMATS: &[Registration] = &[
    register::<smi_report::Text>(),
    register::<smi_report::Xml>(),
    register::<smi_stats::Stats>(),
    register::<dcgmi::Dmon>(),
    register::<rocm_smi::Concise>(),
    register::<rocm_smi::Labelled>(),
    register::<amd_smi::Monitor>(),
    register::<amd_smi::Table>(),
    register::<amd_smi_metric::Sections>(),
    register::<tegrastats::Tegrastats>(),
    register::<gpustat::Gpustat>(),
    register::<jsonl::Jsonl>(),
];

struct Registration {
    detect: fn(&str) -> bool,
    start: fn() -> Box<dyn Grammar>,
}

const fn register<G: Grammar + Default + 'static>() -> Registration {
    Registration { detect: G::detect, start: || Box::new(G::default()) }
}

/// Whether a line begins one of these formats.
pub(super) fn detect(text: &str) -> bool {
    FORMATS.iter().any(|format| (format.detect)(text))
}

/// The format that was detected last, with its position in [`FORMATS`].
#[derive(Debug, Default)]
pub(super) struct CurrentFormat(Option<(usize, Box<dyn Grammar>)>);

impl CurrentFormat {
    pub(super) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// `None` for a line that is in none of these formats.
    pub(super) fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<Option<Scanned>, Limit> {
        let detected = FORMATS.iter().position(|format| (format.detect)(line.text));
        if let Some(position) = detected.filter(|&new| self.0.as_ref().is_none_or(|(old, _)| new != *old)) {
            self.flush(out);
            self.0 = Some((position, (FORMATS[position].start)()));
        }
        match self.0.as_mut().map(|(_, grammar)| grammar.scan(line, out)) {
            None | Some(Err(Rejection::Flaw(Flaw::Foreign))) => Ok(None),
            Some(Ok(())) => Ok(Some(Scanned::Nothing)),
            Some(Err(Rejection::Flaw(_))) if !line.is_terminated => Ok(Some(Scanned::Skipped(Flaw::Cut))),
            Some(Err(Rejection::Flaw(flaw))) => Ok(Some(Scanned::Skipped(flaw))),
            Some(Err(Rejection::Limit(limit))) => Err(limit),
        }
    }

    pub(super) fn flush(&mut self, out: &mut Output<'_>) {
        if let Some((_, grammar)) = &mut self.0 {
            grammar.flush(out);
        }
    }
}
