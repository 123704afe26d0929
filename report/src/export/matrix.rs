//! One utilisation of every GPU, as a matrix over time.

use std::io::{self, Write};

use gpulse_core::{Boundary, MILLISECOND, Metric, Reading, Record, Sink, Time, Unit};

use super::context::Times;
use super::current::CurrentValues;
use super::layout::Layout;
use super::order::InOrder;
use crate::options::SummaryOptions;
use crate::output::Output;

/// One poll of all the GPUs takes no longer than this, and makes one row.
const POLL_US: i64 = 50 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Matrix<W> {
    /// Its metric, if no GPU has it.
    missing: Option<Metric>,
    order: InOrder<(usize, Reading)>,
    rows: Rows<W>,
}

#[derive(Debug)]
struct Rows<W> {
    output: Output<W>,
    times: Times,
    current: CurrentValues,
}

impl<W: Write> Matrix<W> {
    /// A column for each GPU that has `metric`.
    pub(super) fn new(writer: W, metric: Metric, layout: &Layout, options: &SummaryOptions) -> Self {
        let series: Vec<_> = layout.gpus.iter().filter(|gpu| gpu.has(metric)).map(|gpu| (gpu.index, metric)).collect();
        let missing = series.is_empty().then_some(metric);
        let mut output = Output::new(writer);
        output.text("timestamp");
        series.iter().for_each(|&(index, _)| _ = output.text(",device_").integer(index));
        output.end_line();
        let rows = Rows { output, times: Times::new(options), current: CurrentValues::new(series, POLL_US) };
        Self { missing, order: InOrder::new(), rows }
    }

    pub(super) fn missing(&self) -> Option<Metric> {
        self.missing
    }

    pub(super) fn has_failed(&self) -> bool {
        self.rows.output.has_failed()
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.order.drain(|time, (column, reading)| self.rows.put(time, column, reading));
        let Rows { mut output, times, mut current } = self.rows;
        write_row(&mut output, &times, current.close());
        output.finish()
    }
}

impl<W: Write> Rows<W> {
    fn put(&mut self, time: Time, column: usize, reading: Reading) {
        write_row(&mut self.output, &self.times, self.current.close_before(time, Some(column)));
        self.current.put(time, column, reading);
    }
}

fn write_row(output: &mut Output<impl Write>, times: &Times, row: Option<(Time, &[i64])>) {
    let Some((time, values)) = row.filter(|&(time, _)| times.wants(Some(time))) else { return };
    output.nanoseconds(time.as_us());
    values.iter().for_each(|&value| _ = output.text(",").whole(value, Unit::Percent));
    output.end_line();
}

impl<W: Write> Sink for Matrix<W> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        let Record::Sample(sample) = record else { return self.rows.times.note(&record) };
        if let Some((time, column)) = sample.time.zip(self.rows.current.column(sample.series)) {
            self.order.push(self.rows.times.unix(time), (column, sample.value), |time, (column, reading)| {
                self.rows.put(time, column, reading)
            });
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.rows.times.boundary(boundary);
    }
}
