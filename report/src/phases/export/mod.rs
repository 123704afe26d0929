//! Single occurrences as CSV, and the whole stream as a trace.

mod occurrences;
mod profile;
mod trace;

pub use self::occurrences::PhasesExport;
pub use self::profile::TraceError;
pub use self::trace::TraceExport;
