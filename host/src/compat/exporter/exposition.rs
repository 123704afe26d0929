//! Prometheus's text format.

use std::fmt::{Display, Write as _};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Gauge,
    Counter,
}

/// Labels as they are written between the braces.
#[derive(Clone, Debug, Default)]
pub(super) struct Labels(String);

impl Labels {
    /// These and one more. To Prometheus an empty value is no label, so it is left out.
    pub(super) fn with(&self, name: &str, value: impl Display) -> Self {
        let value = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        match (self.0.as_str(), value.as_str()) {
            (_, "") => self.clone(),
            ("", _) => Self(format!("{name}=\"{value}\"")),
            (others, _) => Self(format!("{others},{name}=\"{value}\"")),
        }
    }
}

/// The answer to a scrape, as it is written.
#[derive(Debug)]
pub(super) struct Page {
    text: String,
    is_replay: bool,
}

impl Page {
    /// Every series of a replay carries `replay="true"`, so that it can never continue a live one.
    pub(super) fn new(is_replay: bool) -> Self {
        Self { text: String::new(), is_replay }
    }

    /// Starts a family. It leaves no trace unless it is given a series.
    pub(super) fn family<'a>(&'a mut self, name: &'a str, kind: Type, help: &'a str) -> Family<'a> {
        Family { page: self, name, heading: Some((kind, help)) }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

/// The series of one name.
#[derive(Debug)]
pub(super) struct Family<'a> {
    page: &'a mut Page,
    name: &'a str,
    /// Until it has been written.
    heading: Option<(Type, &'a str)>,
}

impl Family<'_> {
    /// Adds a series, unless its value is absent.
    pub(super) fn add(&mut self, labels: &Labels, value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let name = self.name;
        let text = &mut self.page.text;
        if let Some((kind, help)) = self.heading.take() {
            let kind = if kind == Type::Counter { "counter" } else { "gauge" };
            writeln!(text, "# HELP {name} {help}.\n# TYPE {name} {kind}").ok();
        }
        let marked = self.page.is_replay.then(|| labels.with("replay", true));
        match marked.as_ref().unwrap_or(labels).0.as_str() {
            "" => writeln!(text, "{name} {value}").ok(),
            labels => writeln!(text, "{name}{{{labels}}} {value}").ok(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_s_name_cannot_break_out_of_its_label() {
        let labels = Labels::default().with("command", "a\"} 1\n\\").with("uuid", "").with("pid", 7);
        assert_eq!(labels.0, r#"command="a\"} 1\n\\",pid="7""#);
    }

    #[test]
    fn an_absent_value_leaves_no_trace_and_a_replay_marks_every_series() {
        let mut page = Page::new(true);
        page.family("absent", Type::Gauge, "No").add(&Labels::default(), None);
        page.family("a_total", Type::Counter, "Yes").add(&Labels::default(), 0.5);
        assert_eq!(page.finish(), "# HELP a_total Yes.\n# TYPE a_total counter\na_total{replay=\"true\"} 0.5\n");
    }
}
