//! The occurrences of phases, laid out in rows so that none covers another.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use crate::envelope::Grid;

/// Phases that nest or overlap deeper than this are in the table, but get no band.
const MAX_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Band {
    from_s: f64,
    to_s: f64,
    row: u8,
    /// An index into [`Bands::names`].
    name: usize,
    /// More than one where occurrences are too short to draw apart. The name is then that of the longest.
    count: u32,
    energy_j: Option<f64>,
    energy_error_j: Option<f64>,
}

/// Collects occurrences in any order.
#[derive(Debug, Default)]
pub(crate) struct Builder {
    indices: HashMap<String, usize>,
    names: Vec<String>,
    bands: Vec<Band>,
}

impl Builder {
    pub(crate) fn add(&mut self, name: &str, span_s: Range<f64>, energy_j: Option<f64>, energy_error_j: Option<f64>) {
        let name = self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        self.bands.push(Band {
            from_s: span_s.start,
            to_s: span_s.end,
            row: 0,
            name,
            count: 1,
            energy_j,
            energy_error_j,
        });
    }

    /// Puts each occurrence in the highest row that is free, so that an inner phase lies below the one around it.
    pub(crate) fn finish(mut self) -> Bands {
        self.bands.sort_unstable_by(|a, b| a.from_s.total_cmp(&b.from_s).then(b.to_s.total_cmp(&a.to_s)));
        let mut rows: Vec<Vec<Band>> = vec![Vec::new(); MAX_ROWS];
        for band in self.bands {
            let is_free = |(_, row): &(u8, &mut Vec<Band>)| row.last().is_none_or(|last| last.to_s <= band.from_s);
            if let Some((number, row)) = (0..).zip(&mut rows).find(is_free) {
                row.push(Band { row: number, ..band });
            }
        }
        rows.retain(|row| !row.is_empty());
        Bands { names: self.names, rows }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Bands {
    pub(crate) names: Vec<String>,
    /// Each in order of time.
    rows: Vec<Vec<Band>>,
}

impl Bands {
    pub(crate) fn rows(&self) -> usize {
        self.rows.len()
    }

    /// The bands in view. Those that together are no wider than a column become one.
    pub(crate) fn within(&self, grid: Grid) -> Vec<Band> {
        let mut shown = Vec::new();
        for row in &self.rows {
            let mut rest = &row[row.partition_point(|band| band.to_s < grid.from_s)..];
            while let Some(first) = rest.first().filter(|first| first.from_s <= grid.to_s) {
                let group;
                (group, rest) =
                    rest.split_at(rest.partition_point(|b| b.to_s <= first.from_s + grid.column_s()).max(1));
                shown.extend(merged(group));
            }
        }
        shown
    }
}

fn merged(group: &[Band]) -> Option<Band> {
    let [first, .., last] = group else { return group.first().copied() };
    let longest = group.iter().max_by(|a, b| (a.to_s - a.from_s).total_cmp(&(b.to_s - b.from_s)))?;
    let count = group.len() as u32;
    Some(Band { from_s: first.from_s, to_s: last.to_s, count, energy_j: None, energy_error_j: None, ..*longest })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_phase_lies_below_the_one_around_it() {
        let mut builder = Builder::default();
        for (name, span) in [("forward", 0.0..4.0), ("backward", 4.0..9.0), ("step", 0.0..9.0), ("save", 9.0..10.0)] {
            builder.add(name, span, Some(1.0), Some(0.1));
        }
        let bands = builder.finish();
        let shown = bands.within(Grid::new(0.0, 10.0, 100));
        let rows: Vec<_> = shown.iter().map(|band| (bands.names[band.name].as_str(), band.row)).collect();
        assert_eq!(rows, [("step", 0), ("save", 0), ("forward", 1), ("backward", 1)]);
    }

    #[test]
    fn many_short_phases_merge_until_a_zoom_tells_them_apart() {
        let mut builder = Builder::default();
        (0..100_000).for_each(|n| builder.add("step", f64::from(n)..f64::from(n + 1), Some(2.0), Some(0.1)));
        let bands = builder.finish();

        let whole = bands.within(Grid::new(0.0, 100_000.0, 100));
        assert_eq!((whole.len(), whole.iter().map(|band| band.count).sum::<u32>()), (100, 100_000));
        assert_eq!(whole[0].energy_j, None);

        let zoomed = bands.within(Grid::new(10.5, 12.5, 100));
        let starts: Vec<_> = zoomed.iter().map(|band| (band.from_s, band.energy_j)).collect();
        assert_eq!(starts, [(10.0, Some(2.0)), (11.0, Some(2.0)), (12.0, Some(2.0))]);
    }
}
