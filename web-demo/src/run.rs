//! A run that has been read, and its report or its CSV for any span.

use std::borrow::Cow;
use std::io::Write;

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Sink};
use gpulse_report::export::{Export, Format, Pass};
use gpulse_report::input::Head;
use gpulse_report::phases::{Occurrence, PhaseOptions, Phases};
use gpulse_report::{Summarizer, Summary, SummaryOptions};
use serde::{Deserialize, Serialize};

use crate::bands::{self, Bands};
use crate::error::Error;
use crate::input::Input;
use crate::overview::{self, Overview, Placement, microseconds};

/// The span that the user has zoomed to.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Selection {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
}

/// A summary, with what `gpulse report` would print for it.
#[derive(Debug, Serialize)]
pub(crate) struct Report<'a> {
    summary: &'a Summary,
    text: String,
}

impl<'a> Report<'a> {
    pub(crate) fn of(summary: &'a Summary) -> Self {
        Self { summary, text: format!("{summary:#}") }
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    inputs: Vec<Input>,
    placements: Vec<Placement>,
    options: SummaryOptions,
    whole: Summary,
    overview: Overview,
    bands: Bands,
}

impl Run {
    /// Takes the summary of all the inputs, if that is already known.
    pub(crate) fn new(mut inputs: Vec<Input>, options: SummaryOptions, whole: Option<Summary>) -> Self {
        inputs.sort_by(|a, b| a.head.cmp(&b.head));
        let whole = whole.unwrap_or_else(|| summarize(options.clone(), inputs.iter().map(|input| (input, Span::ALL))));
        let (overview, placements) = overview::build(&inputs, &whole);
        let bands = if whole.phases.rows.is_empty() {
            Bands::default()
        } else {
            find_bands(&inputs, &options, overview.zero_us)
        };
        let overview = Overview { phase_names: bands.names.clone(), phase_rows: bands.rows(), ..overview };
        Self { inputs, placements, options, whole, overview, bands }
    }

    pub(crate) fn overview(&self) -> &Overview {
        &self.overview
    }

    pub(crate) fn bands(&self) -> &Bands {
        &self.bands
    }

    pub(crate) fn inputs_with_placements(&self) -> impl Iterator<Item = (&Input, &Placement)> {
        self.inputs.iter().zip(&self.placements)
    }

    /// What `gpulse report --from --to` gives. Every record is replayed, since what a sample stands for at the edge of
    /// the selection depends on those before it.
    pub(crate) fn summary(&self, selection: Option<Selection>) -> Cow<'_, Summary> {
        if selection.is_none() {
            return Cow::Borrowed(&self.whole);
        }
        let inputs = self.inputs_with_placements().map(|(input, placement)| (input, rounds(placement, selection)));
        Cow::Owned(summarize(self.options_for(selection), inputs))
    }

    /// Writes the samples within the selection as `gpulse export --format csv` would: those of one input, or of all.
    pub(crate) fn csv(&self, only: Option<usize>, selection: Option<Selection>, out: impl Write) -> Result<(), Error> {
        let chosen = self.inputs_with_placements().zip(0..).filter(|&(_, number)| only.is_none_or(|it| it == number));
        let (heads, inputs) = Head::by_time(chosen.map(|(file, _)| (file.0.head.clone(), file)));
        let mut export = Export::new(Format::Csv, vec![out], &self.options_for(selection))?;
        if inputs.len() > 1 {
            export = export.of_many_files(&heads, self.options.machines)?;
        }
        let mut pass = Pass::Again(export);
        while let Pass::Again(mut export) = pass {
            for (number, (input, placement)) in inputs.iter().enumerate() {
                if number > 0 {
                    export.boundary(Boundary::NewFile);
                }
                input.store.replay(rounds(placement, selection), &mut export);
            }
            pass = export.end_pass()?;
        }
        Ok(())
    }

    fn options_for(&self, selection: Option<Selection>) -> SummaryOptions {
        let mut options = self.options.clone();
        if let Some(Selection { from_s, to_s }) = selection.filter(|_| self.overview.has_times) {
            options.from_us = Some(self.overview.zero_us.saturating_add(microseconds(from_s)));
            options.to_us = Some(self.overview.zero_us.saturating_add(microseconds(to_s)));
        }
        options
    }
}

/// The report's options cannot select among untimed samples, so the store leaves out those outside this span.
fn rounds(placement: &Placement, selection: Option<Selection>) -> Span {
    selection.map_or(Span::ALL, |Selection { from_s, to_s }| placement.span_of(from_s, to_s))
}

/// Each input comes with the span of its untimed samples that are to count.
fn summarize<'a>(options: SummaryOptions, inputs: impl Iterator<Item = (&'a Input, Span)>) -> Summary {
    let mut summarizer = Summarizer::new(options);
    for (input, rounds) in inputs {
        input.store.replay(rounds, &mut summarizer);
        summarizer.end_input(&input.name, &input.info);
    }
    summarizer.finish()
}

/// The phases of the first task that has any, over all of its files. Those of many tasks would only cover each other.
fn find_bands(inputs: &[Input], options: &SummaryOptions, zero_us: i64) -> Bands {
    let chosen = inputs.iter().find(|input| input.has_marks).or(inputs.first()).map(|input| &input.head.recorder);
    let mut phase_options = PhaseOptions::default();
    phase_options.list = options.phases.clone();

    let mut builder = bands::Builder::default();
    let mut phases = Phases::with_occurrences(&phase_options, |occurrence: &Occurrence<'_>| {
        let seconds = |us: i64| us.saturating_sub(zero_us) as f64 / 1e6;
        let span = seconds(occurrence.start_us)..seconds(occurrence.end_us);
        builder.add(occurrence.name, span, occurrence.energy_j, occurrence.energy_error_j);
    });
    for input in inputs.iter().filter(|input| Some(&input.head.recorder) == chosen) {
        input.store.replay(Span::ALL, &mut phases);
        phases.boundary(Boundary::NewFile);
    }
    phases.finish();
    builder.finish()
}

#[cfg(test)]
mod tests {
    use gpulse_report::input::{ReadOptions, Reader};
    use gpulse_scenarios::Scenario;

    use super::*;
    use crate::loader::tests::{LOG, load, options};

    fn json(summary: &Summary) -> String {
        serde_json::to_string(summary).unwrap()
    }

    #[test]
    fn a_selection_has_the_summary_that_reading_the_file_with_from_and_to_gives() {
        let run = load(options(), &[("log", LOG)]).unwrap();
        let start_us = run.summary(None).start_us.unwrap();
        let mut window = SummaryOptions::default();
        window.from_us = Some(start_us + 2_550_000);
        window.to_us = Some(start_us + 7_000_000);
        let (mut summarizer, mut reader) = (Summarizer::new(window), Reader::new(&ReadOptions::default()));
        reader.feed(LOG, &mut summarizer).unwrap();
        let info = reader.finish(&mut summarizer).unwrap();
        summarizer.end_input("log", &info);

        let selected = run.summary(Some(Selection { from_s: 2.55, to_s: 7.0 }));
        assert_eq!(json(&selected), json(&summarizer.finish()));
        assert!(selected.energy_j.unwrap() < run.summary(None).energy_j.unwrap());
    }

    #[test]
    fn the_selections_of_a_random_job_add_up_to_its_true_energy() {
        for seed in 0..8 {
            let scenario = Scenario::new(seed);
            let run = load(options(), &[("job", &scenario.recording())]).unwrap();
            let select =
                |ms: &std::ops::Range<i64>| Selection { from_s: ms.start as f64 / 1e3, to_s: ms.end as f64 / 1e3 };
            let windows = scenario.windows(seed);
            let added_j: f64 = windows.iter().filter_map(|ms| run.summary(Some(select(ms))).energy_j).sum();
            let whole = run.summary(None);
            assert!((added_j - whole.energy_j.unwrap()).abs() < 0.05, "{added_j} J with seed {seed}");
            for (gpu, truth) in whole.gpus.iter().zip(&scenario.gpus) {
                let error_j = gpu.energy_j.unwrap() - scenario.known_j(truth, 0..scenario.length_ms);
                assert!(error_j.abs() <= scenario.tolerance_j(truth), "{error_j} J off with seed {seed}");
            }
        }
    }

    #[test]
    fn a_log_without_times_is_selected_by_its_rows_and_gains_no_energy() {
        let run = load(options(), &[("log", b"index, power.draw [W]\n0, 10 W\n0, 20 W\n0, 30 W\n0, 90 W\n")]).unwrap();
        let selected = run.summary(Some(Selection { from_s: 0.5, to_s: 2.5 }));
        assert_eq!(selected.gpus[0].metrics.get("power").unwrap().mean, Some(25.0));
        assert_eq!(selected.energy_j, None);
    }
}
