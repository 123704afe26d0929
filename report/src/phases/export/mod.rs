//! Single occurrences as CSV, and the whole stream as a trace.

mod occurrences;
mod profile;
mod trace;

pub use self::occurrences::PhasesExport;
pub use self::profile::TraceError;
pub use self::trace::TraceExport;

/// Joules to the microjoule, with no exponent and no trailing zeros.
fn joules(joules: f64) -> String {
    crate::summarize::rounded(joules).to_string()
}
