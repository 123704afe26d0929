//! What a report says stands out.

use serde::Serialize;

use crate::words::printable;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Hardware or driver failed.
    Error,
    /// Time, energy or data was lost, or soon may be.
    Warning,
    /// It helps in reading the figures.
    Note,
}

/// Something that stands out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing it is, such as `idle`. These names never change; the sentences may.
    pub kind: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The index of the GPU that it concerns, if one.
    pub gpu: Option<u16>,
    /// That GPU's `host`, or the machine that it concerns.
    pub host: Option<String>,
    /// The number in the sentence: usually a percentage or a count.
    pub value: Option<f64>,
    /// One sentence, safe to print.
    pub text: String,
    /// What to do about it.
    pub advice: Option<&'static str>,
    #[serde(skip)]
    pub(crate) is_percent: bool,
    /// Whether another finding says the same better, so that only the verbose text has it.
    #[serde(skip)]
    pub(crate) is_detail: bool,
}

impl Finding {
    pub(crate) fn new(kind: &'static str, severity: Severity, text: &str) -> Self {
        let text = printable(text).into_owned();
        Self {
            kind,
            severity,
            gpu: None,
            host: None,
            value: None,
            text,
            advice: None,
            is_percent: false,
            is_detail: false,
        }
    }

    pub(crate) fn value(&mut self, value: f64) -> &mut Self {
        self.value = Some(value);
        self
    }

    pub(crate) fn percent(&mut self, percent: f64) -> &mut Self {
        self.is_percent = true;
        self.value(percent)
    }

    /// Makes it a note for the verbose text, if another finding says the same better.
    pub(crate) fn superseded_if(&mut self, is_superseded: bool) -> &mut Self {
        if is_superseded {
            self.severity = Severity::Note;
            self.advice = None;
            self.is_detail = true;
        }
        self
    }

    pub(crate) fn advice(&mut self, advice: &'static str) -> &mut Self {
        self.advice = Some(advice);
        self
    }
}
