//! The normal equations of a least-squares fit, solved in place.
//!
//! The matrix is symmetric, so only its lower triangle is kept, row after row.

use super::math;

pub(super) struct Normal<'a> {
    /// The right-hand side; after [`solve`](Self::solve), the solution.
    pub(super) vector: &'a mut [f32],
    /// The matrix; after [`solve`](Self::solve), its Cholesky factor.
    triangle: &'a mut [f32],
}

/// What solving tells besides the solution.
#[derive(Clone, Copy)]
pub(super) struct Solved {
    /// By how much the solution lowers the sum of squares.
    pub(super) explained: f32,
    /// The logarithm of the matrix's determinant.
    pub(super) log_determinant: f32,
}

/// A pivot that is under this share of its diagonal is lost in the rounding of the sums.
const MIN_PIVOT: f32 = 2e-6;

const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl<'a> Normal<'a> {
    pub(super) const fn cells(unknowns: usize) -> usize {
        unknowns + triangle(unknowns)
    }

    /// A system in the first of `cells`.
    pub(super) fn new(cells: &'a mut [f32], unknowns: usize) -> Option<Self> {
        let (vector, rest) = cells.split_at_mut_checked(unknowns)?;
        Some(Self { vector, triangle: rest.get_mut(..triangle(unknowns))? })
    }

    pub(super) fn clear(&mut self) {
        self.vector.fill(0.0);
        self.triangle.fill(0.0);
    }

    /// Adds the equation that the unknowns, times `factors`, sum to `value`, with an error of this `precision`.
    pub(super) fn add(&mut self, factors: &[f32], value: f32, precision: f32) {
        let first = first_used(factors);
        let factors = factors.get(first..).unwrap_or_default();
        for (index, (sum, &factor)) in (first..).zip(self.vector.iter_mut().skip(first).zip(factors)) {
            let cells = triangle(index) + first..triangle(index + 1);
            if let (true, Some(row)) = (factor != 0.0, self.triangle.get_mut(cells)) {
                let weight = precision * factor;
                *sum += weight * value;
                row.iter_mut().zip(factors).for_each(|(cell, other)| *cell += weight * other);
            }
        }
    }

    pub(super) fn solve(&mut self) -> Solved {
        let mut log_determinant = 0.0;
        for index in 0..self.vector.len() {
            let Some((above, rest)) = self.triangle.split_at_mut_checked(triangle(index)) else { break };
            let Some((diagonal, row)) = rest.get_mut(..=index).and_then(<[f32]>::split_last_mut) else { break };
            forward(above, row);
            let pivot = (*diagonal - dot(row, row)).max(MIN_PIVOT * *diagonal);
            *diagonal = math::sqrt(pivot);
            log_determinant += math::ln(pivot);
        }
        forward(self.triangle, self.vector);
        let explained = dot(self.vector, self.vector);
        backward(self.triangle, self.vector);
        Solved { explained, log_determinant }
    }

    /// After solving, the variance of the sum of the unknowns times `factors`, which it overwrites.
    pub(super) fn variance(&self, factors: &mut [f32]) -> f32 {
        forward(self.triangle, factors);
        dot(factors, factors)
    }
}

/// The sum of the products, as far as both go.
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Four sums that do not wait for each other fit one vector register. A microcontroller has none.
    const LANES: usize = if cfg!(target_os = "none") { 1 } else { 4 };
    let (mut sums, mut done) = ([0.0; LANES], 0);
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
        done += LANES;
    }
    sums.iter().sum::<f32>() + a.iter().zip(b).skip(done).map(|(a, b)| a * b).sum::<f32>()
}

/// The index of the first entry that is not 0. Most equations have only a few.
fn first_used(vector: &[f32]) -> usize {
    vector.iter().position(|&entry| entry != 0.0).unwrap_or(vector.len())
}

/// The diagonal of a row of `factor`, and what lies left of it.
fn row(factor: &[f32], index: usize) -> Option<(&f32, &[f32])> {
    factor.get(triangle(index)..triangle(index + 1))?.split_last()
}

fn forward(factor: &[f32], x: &mut [f32]) {
    let first = first_used(x);
    for index in first..x.len() {
        let Some(((diagonal, left), (this, known))) = row(factor, index).zip(last_of(x, index)) else { break };
        let Some((left, known)) = left.get(first..).zip(known.get(first..)) else { break };
        *this = (*this - dot(left, known)) / diagonal;
    }
}

fn backward(factor: &[f32], x: &mut [f32]) {
    for index in (0..x.len()).rev() {
        let Some(((diagonal, left), (this, rest))) = row(factor, index).zip(last_of(x, index)) else { break };
        *this /= diagonal;
        rest.iter_mut().zip(left).for_each(|(other, cell)| *other -= cell * *this);
    }
}

fn last_of(x: &mut [f32], index: usize) -> Option<(&mut f32, &mut [f32])> {
    x.get_mut(..=index)?.split_last_mut()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_equations_give_their_solution() {
        let mut cells = [0.0; Normal::cells(3)];
        let mut normal = Normal::new(&mut cells, 3).unwrap();
        let (truth, mut squares) = ([2.0, -1.0, 5.0], 0.0);
        for factors in [[1.0, 0.0, 0.5], [0.2, 1.0, 0.0], [0.0, 0.3, 1.0], [1.0, 1.0, 1.0]] {
            normal.add(&factors, dot(&factors, &truth), 1.0);
            squares += dot(&factors, &truth).powi(2);
        }
        let solved = normal.solve();
        assert!(normal.vector.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1e-3));
        assert!((solved.explained - squares).abs() < 1e-2);
    }

    #[test]
    fn of_unknowns_that_always_come_together_only_the_sum_is_known() {
        let mut cells = [0.0; Normal::cells(2)];
        let mut normal = Normal::new(&mut cells, 2).unwrap();
        (0..100).for_each(|_| normal.add(&[0.5, 0.5], 10.0, 1.0));
        normal.add(&[1.0, 0.0], 0.0, 0.01);
        normal.add(&[0.0, 1.0], 0.0, 0.01);
        normal.solve();
        assert!(normal.vector.iter().all(|found| (found - 10.0).abs() < 0.1), "{:?}", normal.vector);
        assert!((normal.variance(&mut [0.5, 0.5]) - 0.01).abs() < 1e-4);
        assert!((normal.variance(&mut [1.0, -1.0]) - 200.0).abs() < 1.0);
    }
}
