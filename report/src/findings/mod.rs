//! What stands out in a summary, in plain words.

use serde::Serialize;

use crate::Summary;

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
}

pub(crate) fn find(_summary: &Summary) -> Vec<Finding> {
    Vec::new()
}
