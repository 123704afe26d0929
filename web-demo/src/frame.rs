//! What the charts draw for one span: lines, throttling, and phases.

use std::collections::HashMap;

use gpulse_core::stats::{Segment, Shape, Span};
use gpulse_core::{Edge, Metric, Observation, Sample, Series, Time, Unit};
use gpulse_report::power::PowerPlan;
use gpulse_report::{ThrottleCause, first_mean};
use serde::{Deserialize, Serialize};

use crate::bands::Band;
use crate::envelope::{Envelope, Grid, Vertex};
use crate::overview::{LineKey, Placement};
use crate::run::Run;
use crate::store::Point;

#[derive(Debug, Deserialize)]
pub(crate) struct Request {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
    pub(crate) columns: u16,
    pub(crate) lines: Vec<LineKey>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Frame {
    /// In the order of the request. They are too many numbers for JSON.
    #[serde(skip)]
    pub(crate) lines: Vec<Vec<Vertex>>,
    pub(crate) throttles: Vec<Throttle>,
    pub(crate) bands: Vec<Band>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Throttle {
    pub(crate) gpu: usize,
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
    pub(crate) text: String,
}

/// A sample that has a value, in the units of the charts, or the end of one that held until an absent sample.
struct Plotted {
    /// The index of its line among those that were asked for.
    line: usize,
    vertex: Vertex,
    /// Where the line comes from, unless there is a gap.
    previous: Option<Vertex>,
}

impl Run {
    pub(crate) fn frame(&self, request: &Request) -> Frame {
        let grid = Grid::new(request.from_s, request.to_s, request.columns);
        let throttled = &self.overview().throttled_gpus;
        let reasons_of = |&gpu: &usize| LineKey { gpu, metric: Metric::THROTTLE_REASONS.to_string(), pid: None };
        let keys: Vec<_> = request.lines.iter().cloned().chain(throttled.iter().map(reasons_of)).collect();
        let mut envelopes: Vec<_> = request.lines.iter().map(|_| Envelope::new(grid)).collect();
        let mut reasons = vec![vec![0_i64; grid.cells()]; throttled.len()];
        self.plot(grid, &keys, |plotted| match envelopes.get_mut(plotted.line) {
            Some(envelope) => envelope.add(plotted.vertex, plotted.previous.is_some()),
            None => add_reasons(&mut reasons[plotted.line - request.lines.len()], grid, &plotted),
        });
        let throttle_spans_of =
            |(&gpu, cells): (&usize, &Vec<i64>)| throttle_spans(gpu, grid, &cells[1..cells.len() - 1]);
        Frame {
            lines: envelopes.iter().map(Envelope::line).collect(),
            throttles: throttled.iter().zip(&reasons).flat_map(throttle_spans_of).collect(),
            bands: self.bands().within(grid),
        }
    }

    /// Visits the samples of these lines that are in view or lead into it.
    fn plot(&self, grid: Grid, keys: &[LineKey], mut visit: impl FnMut(Plotted)) {
        let wanted: HashMap<&LineKey, usize> = keys.iter().zip(0..).collect();
        for (input, placement) in self.inputs_with_placements() {
            let plotters = placement.tracks.iter().zip(input.store.tracks()).map(|(drawn, track)| {
                let (key, unit) = drawn.as_ref()?;
                let plan = input.power.as_ref().filter(|_| track.series.metric == Metric::POWER);
                let shape = Shape::of(track.series.metric, track.series.meaning);
                Some(Plotter {
                    line: *wanted.get(key)?,
                    unit: *unit,
                    series: track.series,
                    shape,
                    plan,
                    placement,
                    first: (track.series.pid.and(input.job_start))
                        .map(|job| (track.span.start, job.max(input.span.start))),
                    latest: None,
                })
            });
            let mut plotters: Vec<_> = plotters.collect();
            if plotters.iter().all(Option::is_none) {
                continue;
            }
            // Of vertices at one time, the first that is visited comes first in the line.
            plotters.iter().flatten().for_each(|plotter| plotter.draw_inferred(Edge::End, &mut visit));
            input.store.scan_around(placement.span_of(grid.from_s, grid.to_s), |point| {
                if let Some(plotter) = &mut plotters[point.track] {
                    plotter.draw_to(point, &mut visit);
                }
            });
            plotters.iter().flatten().for_each(|plotter| plotter.draw_inferred(Edge::Begin, &mut visit));
        }
    }
}

/// Plots one track as the report sums it.
struct Plotter<'a> {
    line: usize,
    unit: Unit,
    series: Series,
    shape: Shape,
    plan: Option<&'a PowerPlan>,
    placement: &'a Placement,
    /// Of a process beside a job: the time of its first sample, and the job's start.
    first: Option<(Time, Time)>,
    latest: Option<(Time, i64)>,
}

impl Plotter<'_> {
    fn vertex(&self, time: Time, value: i64) -> Vertex {
        Vertex { at_s: self.placement.seconds(time), value: self.unit.quantity(value) }
    }

    #[inline]
    fn draw_to(&mut self, point: Point, visit: &mut impl FnMut(Plotted)) {
        if self.plan.is_some_and(|plan| plan.passes_over(&Sample::new(point.time, self.series, point.value))) {
            self.latest = None;
            return;
        }
        let before = if point.is_joined { self.latest } else { self.draw_lead(point, visit) };
        self.latest = point.value.ok().or(before.map(|(_, held)| held)).map(|value| (point.time, value));
        let Some((end, last)) = self.latest else { return };
        let previous = before.map(|(start, first)| {
            let segment = self.shape.apply(Segment { span: Span { start, end }, first, last });
            let vertex = self.vertex(start, segment.first);
            if segment.first != first {
                visit(Plotted { line: self.line, vertex, previous: Some(self.vertex(start, first)) });
            }
            vertex
        });
        visit(Plotted { line: self.line, vertex: self.vertex(end, last), previous });
    }

    /// Visits the start of the time that a process's first mean stands for, and returns it.
    fn draw_lead(&self, point: Point, visit: &mut impl FnMut(Plotted)) -> Option<(Time, i64)> {
        let (_, job_start) = self.first.filter(|&(time, _)| time == point.time)?;
        let observation = Observation::new(self.series.metric, self.series.meaning, point.value);
        let Segment { span, first, .. } = first_mean(observation, point.time, job_start)?;
        visit(Plotted { line: self.line, vertex: self.vertex(span.start, first), previous: None });
        Some((span.start, first))
    }

    /// Visits one end of each stretch of power that is no line between two samples of one series.
    fn draw_inferred(&self, edge: Edge, visit: &mut impl FnMut(Plotted)) {
        for &Segment { span, first, last } in self.plan.map_or(&[][..], |plan| plan.inferred(self.series.gpu)) {
            let (start, end) = (self.vertex(span.start, first), self.vertex(span.end, last));
            visit(match edge {
                Edge::Begin => Plotted { line: self.line, vertex: start, previous: None },
                Edge::End => Plotted { line: self.line, vertex: end, previous: Some(start) },
            });
        }
    }
}

/// A reading of the throttle reasons holds until the next, as in the report. A cell gets all that held within it.
fn add_reasons(cells: &mut [i64], grid: Grid, Plotted { vertex, previous, .. }: &Plotted) {
    let here = grid.cell(vertex.at_s);
    cells[here] |= vertex.value as i64;
    if let Some(previous) = previous {
        cells.iter_mut().take(here).skip(grid.cell(previous.at_s)).for_each(|cell| *cell |= previous.value as i64);
    }
}

/// The runs of neighbouring columns that have the same causes.
fn throttle_spans(gpu: usize, grid: Grid, columns: &[i64]) -> Vec<Throttle> {
    let at_s = |column: usize| grid.from_s + column as f64 * grid.column_s();
    let mut throttles = Vec::new();
    let mut start = 0;
    for alike in columns.chunk_by(|&a, &b| ThrottleCause::all_in(a).eq(ThrottleCause::all_in(b))) {
        let causes: Vec<_> = ThrottleCause::all_in(alike[0]).map(|cause| cause.words).collect();
        if !causes.is_empty() {
            let text = format!("held back by {}", causes.join(" and "));
            throttles.push(Throttle { gpu, from_s: at_s(start), to_s: at_s(start + alike.len()), text });
        }
        start += alike.len();
    }
    throttles
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, Clock, Gpu, Meaning, Record, SECOND, Sample, Series, Sink, Time, throttle};
    use gpulse_report::SummaryOptions;
    use gpulse_report::input::InputInfo;

    use super::*;
    use crate::input::Input;
    use crate::store::Store;

    /// A recording of one GPU whose clock starts at the Unix second `start_s`, with samples at seconds of that clock.
    fn recording(start_s: i64, samples: &[(i64, Metric, Meaning, Result<i64, Absence>)]) -> Input {
        let (mut store, mut gpu) = (Store::default(), Gpu::new(0));
        gpu.uuid = "GPU-1";
        store.record(Record::Clock(Clock { time: Time::ZERO, unix_us: start_s * SECOND }));
        store.record(Record::Gpu(gpu));
        for &(at_s, metric, meaning, value) in samples {
            store.sample(Sample::new(Time::from_us(at_s * SECOND), Series::new(0, metric, meaning), value));
        }
        Input::new(String::new(), InputInfo::default(), store)
    }

    fn watts(at_s: i64, watts: i64) -> (i64, Metric, Meaning, Result<i64, Absence>) {
        (at_s, Metric::POWER, Meaning::Filtered, Ok(watts * 1000))
    }

    fn request() -> Request {
        Request {
            from_s: 0.0,
            to_s: 100.0,
            columns: 100,
            lines: vec![LineKey { gpu: 0, metric: "power".into(), pid: None }],
        }
    }

    fn power_line(inputs: Vec<Input>) -> String {
        let line = Run::new(inputs, SummaryOptions::default(), None).frame(&request()).lines.remove(0);
        let word = |vertex: &Vertex| {
            if vertex.value.is_nan() { "gap".into() } else { format!("{}:{}", vertex.at_s, vertex.value) }
        };
        line.iter().map(word).collect::<Vec<String>>().join(" ")
    }

    #[test]
    fn a_value_holds_until_an_absent_sample_and_is_never_drawn_as_zero() {
        let lost = (2, Metric::POWER, Meaning::Filtered, Err(Absence::Lost));
        let samples = [watts(0, 70), watts(1, 80), lost, watts(3, 90), watts(4, 90), watts(60, 70)];
        assert_eq!(power_line(vec![recording(0, &samples)]), "0:70 1:80 2:80 gap 3:90 4:90 gap 60:70");
    }

    #[test]
    fn a_line_is_the_envelope_of_all_its_samples() {
        let level = |at_s: i64| at_s * at_s % 97;
        let samples: Vec<_> = (0..=3000).filter(|at_s| at_s % 500 < 450).map(|at_s| watts(at_s, level(at_s))).collect();
        let run = Run::new(vec![recording(0, &samples)], SummaryOptions::default(), None);
        for (from_s, to_s, columns) in [(0.0, 3000.0, 100), (0.0, 3000.0, 7), (123.4, 1777.0, 61)] {
            let mut whole = Envelope::new(Grid::new(from_s, to_s, columns));
            for &(at_s, ..) in &samples {
                whole.add(Vertex { at_s: at_s as f64, value: level(at_s) as f64 }, at_s % 500 > 0);
            }
            let drawn = run.frame(&Request { from_s, to_s, columns, ..request() }).lines.remove(0);
            assert_eq!(format!("{drawn:?}"), format!("{:?}", whole.line()));
        }
    }

    #[test]
    fn the_files_of_one_gpu_lie_on_one_line_by_their_clocks() {
        let (early, late) = (recording(500, &[watts(0, 1), watts(1, 2)]), recording(550, &[watts(0, 3), watts(1, 4)]));
        assert_eq!(power_line(vec![late, early]), "0:1 1:2 gap 50:3 51:4");
    }

    #[test]
    fn buffered_power_is_drawn_rather_than_polled() {
        let polled = [0, 1, 2].map(|at_s| (at_s, Metric::POWER, Meaning::Mean, Ok(999_000)));
        assert_eq!(power_line(vec![recording(0, &[&polled[..], &[watts(0, 5), watts(2, 6)]].concat())]), "0:5 2:6");
    }

    #[test]
    fn throttling_lasts_until_the_next_reading_and_idleness_is_none() {
        let reasons = [(0, throttle::IDLE), (2, throttle::POWER_CAP), (4, throttle::POWER_CAP), (6, 0), (8, 0)];
        let samples = reasons.map(|(at_s, bits)| (at_s, Metric::THROTTLE_REASONS, Meaning::Point, Ok(bits)));
        let run = Run::new(vec![recording(0, &samples)], SummaryOptions::default(), None);
        let expected = Throttle { gpu: 0, from_s: 2.0, to_s: 6.0, text: "held back by the power cap".into() };
        assert_eq!(run.frame(&request()).throttles, [expected]);
    }
}
