//! Formats that look like logs of a GPU, and would be misread as one.

/// A format that we know and do not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// `emissions.csv`.
    #[error("CodeCarbon's emissions.csv, in which a row is a whole run and not a sample")]
    CodeCarbon,
    /// Prometheus text from dcgm-exporter.
    #[error("a scrape of dcgm-exporter, which has no times")]
    DcgmExporter,
    /// `wandb-events.jsonl`.
    #[error("an events file of Weights & Biases")]
    WandbEvents,
    /// What `gpulse report --json` prints.
    #[error("a JSON report of gpulse, which holds no samples")]
    Report,
}

impl Unsupported {
    /// The format that a line shows, if it is one of these.
    pub(super) fn detect(line: &str) -> Option<Self> {
        let line = line.trim_ascii();
        let metric = line.strip_prefix("# TYPE ").or(line.contains("{gpu=").then_some(line)).unwrap_or("");
        if ["run_id", "duration", "gpu_power", "gpu_energy"].iter().all(|name| line.contains(name))
            && !line.contains(':')
        {
            Some(Self::CodeCarbon)
        } else if metric.starts_with("DCGM_") || metric.starts_with("dcgm_") {
            Some(Self::DcgmExporter)
        } else if line.starts_with('{') && line.contains("\"system.") && line.contains("\"_timestamp\"") {
            Some(Self::WandbEvents)
        } else {
            line.trim_start_matches(['{', ' ']).starts_with("\"schema\":").then_some(Self::Report)
        }
    }
}
