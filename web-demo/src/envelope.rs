//! Reduces a series to what a chart of a given width can show, so that a one-sample spike survives and a gap stays open.

/// The span in view, in seconds from the start of the run, and the pixels that it is spread over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
    columns: u16,
    columns_per_s: f64,
}

impl Grid {
    pub(crate) fn new(from_s: f64, to_s: f64, columns: u16) -> Self {
        let columns = columns.max(1);
        Self { from_s, to_s, columns, columns_per_s: f64::from(columns) / (to_s - from_s) }
    }

    /// The number of cells: one for each column, and one more for each side of the span.
    pub(crate) fn cells(self) -> usize {
        usize::from(self.columns) + 2
    }

    #[inline]
    pub(crate) fn cell(self, at_s: f64) -> usize {
        let cell = ((at_s - self.from_s) * self.columns_per_s + 1.0) as usize;
        cell.min(self.columns.into()) + usize::from(at_s > self.to_s)
    }

    /// How long one column is.
    pub(crate) fn column_s(self) -> f64 {
        self.columns_per_s.recip()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Vertex {
    pub(crate) at_s: f64,
    /// NaN marks a gap in the line.
    pub(crate) value: f64,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    first: Vertex,
    last: Vertex,
    low: Vertex,
    high: Vertex,
    /// Whether a line leads to `first` from the cell before.
    is_joined: bool,
}

/// The first, lowest, highest and last sample in each column. Samples may come in any order, and from several files.
#[derive(Debug)]
pub(crate) struct Envelope {
    grid: Grid,
    cells: Vec<Option<Cell>>,
}

impl Envelope {
    pub(crate) fn new(grid: Grid) -> Self {
        Self { grid, cells: vec![None; grid.cells()] }
    }

    /// Adds a sample, which `is_joined` to the one before it in its series unless there is a gap between them.
    #[inline]
    pub(crate) fn add(&mut self, new: Vertex, is_joined: bool) {
        let fresh = || Cell { first: new, last: new, low: new, high: new, is_joined };
        let cell = self.cells[self.grid.cell(new.at_s)].get_or_insert_with(fresh);
        if new.at_s < cell.first.at_s {
            cell.first = new;
            cell.is_joined = is_joined;
        }
        if new.at_s >= cell.last.at_s {
            cell.last = new;
        }
        if new.value < cell.low.value {
            cell.low = new;
        } else if new.value > cell.high.value {
            cell.high = new;
        }
    }

    /// The line to draw, in order of time.
    pub(crate) fn line(&self) -> Vec<Vertex> {
        let mut line: Vec<Vertex> = Vec::new();
        for (index, cell) in self.cells.iter().enumerate() {
            let Some(cell) = cell else { continue };
            if !cell.is_joined && !line.is_empty() {
                line.push(Vertex { value: f64::NAN, ..cell.first });
            }
            let extremes = if cell.low.at_s <= cell.high.at_s { [cell.low, cell.high] } else { [cell.high, cell.low] };
            // Outside the span, only the sample that a line may lead in from, or out to, matters.
            match index {
                0 => line.push(cell.last),
                _ if index == self.cells.len() - 1 => line.push(cell.first),
                _ => line.extend([cell.first, extremes[0], extremes[1], cell.last]),
            }
        }
        line.dedup();
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line through `(time, value, is_joined)` samples, with `None` at each gap.
    fn line(grid: Grid, samples: impl IntoIterator<Item = (f64, f64, bool)>) -> Vec<Option<(f64, f64)>> {
        let mut envelope = Envelope::new(grid);
        samples.into_iter().for_each(|(at_s, value, is_joined)| envelope.add(Vertex { at_s, value }, is_joined));
        envelope.line().iter().map(|vertex| (!vertex.value.is_nan()).then_some((vertex.at_s, vertex.value))).collect()
    }

    #[test]
    fn a_spike_and_a_dip_of_one_sample_survive_at_any_zoom() {
        let value = |n| match n {
            54_321 => 700.0,
            54_325 => 3.0,
            _ => 100.0,
        };
        for reach in [5.0, 77.0, 1_000.0, 54_000.0, 1e9] {
            let grid = Grid::new(54_321.0 - reach, 54_321.0 + reach, 50);
            let line = line(grid, (0..100_000).map(|n| (f64::from(n), value(n), true)));
            assert!(line.contains(&Some((54_321.0, 700.0))) && line.contains(&Some((54_325.0, 3.0))), "{reach}");
            assert!(line.len() <= 4 * 50 + 2);
        }
    }

    #[test]
    fn a_gap_stays_open_and_a_lone_sample_stays_in_it() {
        let grid = Grid::new(0.0, 100.0, 100);
        let line = line(grid, [(0.0, 1.0, false), (1.0, 2.0, true), (50.0, 3.0, false), (100.0, 4.0, false)]);
        assert_eq!(line, [Some((0.0, 1.0)), Some((1.0, 2.0)), None, Some((50.0, 3.0)), None, Some((100.0, 4.0))]);
    }

    #[test]
    fn a_view_between_two_samples_has_the_line_that_joins_them() {
        let grid = Grid::new(2.4, 2.6, 10);
        let line = line(grid, (0..6).map(|n| (f64::from(n), f64::from(n * n), true)));
        assert_eq!(line, [Some((2.0, 4.0)), Some((3.0, 9.0))]);
    }

    #[test]
    fn the_order_of_files_does_not_matter() {
        let grid = Grid::new(0.0, 10.0, 2);
        let samples = [(0.0, 5.0, false), (2.0, 9.0, true), (4.0, 1.0, true), (8.0, 2.0, false), (9.0, 3.0, true)];
        assert_eq!(line(grid, samples), line(grid, samples.into_iter().rev()));
    }
}
