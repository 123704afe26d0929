//! The normal equations of a least-squares fit, solved in place.
//!
//! The matrix is symmetric, so only its lower triangle is kept, row after row. That layout does not depend on how many
//! unknowns there is room for, so neither does the result.

use super::math;

pub(super) struct Normal<'a> {
    /// The right-hand side; after [`solve`](Self::solve), the solution.
    pub(super) vector: &'a mut [f32],
    /// The matrix; after [`solve`](Self::solve), its Cholesky factor.
    triangle: &'a mut [f32],
}

/// What solving tells besides the solution.
#[derive(Clone, Copy, Default)]
pub(super) struct Solved {
    /// By how much the solution lowers the sum of squares.
    pub(super) explained: f32,
    /// Half the logarithm of the factor by which the data have narrowed the unknowns.
    pub(super) narrowing: f32,
}

const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl<'a> Normal<'a> {
    pub(super) const fn cells(capacity: usize) -> usize {
        capacity + triangle(capacity)
    }

    /// The first `unknowns` of a system with room for `capacity`.
    pub(super) fn new(cells: &'a mut [f32], capacity: usize, unknowns: usize) -> Option<Self> {
        let (vector, rest) = cells.split_at_mut_checked(capacity)?;
        Some(Self { vector: vector.get_mut(..unknowns)?, triangle: rest.get_mut(..triangle(unknowns))? })
    }

    pub(super) fn clear(&mut self) {
        self.vector.fill(0.0);
        self.triangle.fill(0.0);
    }

    /// Adds the equation that the unknowns, times `weights`, sum to `value`.
    pub(super) fn add(&mut self, weights: &[f32], value: f32) {
        for (index, (sum, &weight)) in self.vector.iter_mut().zip(weights).enumerate() {
            if let (true, Some(row)) = (weight != 0.0, self.triangle.get_mut(triangle(index)..triangle(index + 1))) {
                *sum += weight * value;
                row.iter_mut().zip(weights).for_each(|(cell, other)| *cell += weight * other);
            }
        }
    }

    /// Solves, with `ridge` of each unknown's index added to the diagonal.
    pub(super) fn solve(&mut self, ridge: impl Fn(usize) -> f32) -> Solved {
        let mut narrowing = 0.0;
        for index in 0..self.vector.len() {
            let Some((above, rest)) = self.triangle.split_at_mut_checked(triangle(index)) else { break };
            let Some((diagonal, row)) = rest.get_mut(..=index).and_then(<[f32]>::split_last_mut) else { break };
            forward(above, row);
            // What is left of the diagonal is never negative but for rounding.
            let pivot = (*diagonal - dot(row, row)).max(0.0) + ridge(index);
            *diagonal = math::sqrt(pivot);
            narrowing += 0.5 * math::ln(pivot / ridge(index));
        }
        forward(self.triangle, self.vector);
        let explained = dot(self.vector, self.vector);
        backward(self.triangle, self.vector);
        Solved { explained, narrowing }
    }

    /// After solving, replaces `v` by `A⁻¹v` and returns `vᵀA⁻¹v`.
    pub(super) fn invert(&self, v: &mut [f32]) -> f32 {
        forward(self.triangle, v);
        let product = dot(v, v);
        backward(self.triangle, v);
        product
    }
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The diagonal of a row of `factor`, and what lies left of it.
fn row(factor: &[f32], index: usize) -> Option<(&f32, &[f32])> {
    factor.get(triangle(index)..triangle(index + 1))?.split_last()
}

fn forward(factor: &[f32], x: &mut [f32]) {
    for index in 0..x.len() {
        let Some(((diagonal, left), (this, known))) = row(factor, index).zip(last_of(x, index)) else { break };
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
        let mut cells = [0.0; Normal::cells(5)];
        let mut normal = Normal::new(&mut cells, 5, 3).unwrap();
        let (truth, mut squares) = ([2.0, -1.0, 5.0], 0.0);
        for weights in [[1.0, 0.0, 0.5], [0.2, 1.0, 0.0], [0.0, 0.3, 1.0], [1.0, 1.0, 1.0]] {
            normal.add(&weights, dot(&weights, &truth));
            squares += dot(&weights, &truth).powi(2);
        }
        let solved = normal.solve(|_| 1e-6);
        assert!(normal.vector.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1e-3));
        assert!((solved.explained - squares).abs() < 1e-2);
    }

    #[test]
    fn unknowns_that_always_come_together_share_alike() {
        let mut cells = [0.0; Normal::cells(2)];
        let mut normal = Normal::new(&mut cells, 2, 2).unwrap();
        (0..100).for_each(|_| normal.add(&[0.5, 0.5], 10.0));
        normal.solve(|_| 0.01);
        assert!(normal.vector.iter().all(|found| (found - 10.0).abs() < 0.1), "{:?}", normal.vector);
    }
}
