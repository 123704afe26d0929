//! Why a line is not a row.

/// Why a line gave no values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Flaw {
    /// It does not have a cell for each column.
    #[error("{found} cells for {expected} columns")]
    CellCount {
        /// How many it has.
        found: usize,
        /// How many it should have.
        expected: usize,
    },
    /// A cell does not hold what its column calls for.
    #[error("cell {cell} is not {expected}")]
    BadCell {
        /// Its position, from 1.
        cell: usize,
        /// What it should be.
        expected: &'static str,
    },
    /// It looks like a row, but nothing says what its cells are.
    #[error("a row with no header above it")]
    NoHeader {
        /// How many cells it has.
        cells: usize,
    },
    /// Its end is missing.
    #[error("cut short")]
    Cut,
    /// It is an error message.
    #[error("an error from nvidia-smi")]
    Error,
    /// It is something else, such as a prompt.
    #[error("not part of a GPU log")]
    Foreign,
}

/// Why a [`RowReader`](super::RowReader) could not read a line. Lines are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RowError {
    /// The line does not fit.
    #[error("line {line} is longer than the reader's LINE, which is {capacity} bytes")]
    LineTooLong {
        /// Its number.
        line: u64,
        /// The reader's `LINE`.
        capacity: usize,
    },
    /// The header does not fit. No row can be read until the next one.
    #[error("line {line} has {found} columns, and the reader's COLUMNS is {capacity}")]
    TooManyColumns {
        /// Its number.
        line: u64,
        /// How many it has.
        found: usize,
        /// The reader's `COLUMNS`.
        capacity: usize,
    },
    /// The line is neither a header nor a row.
    #[error("line {line}: {flaw}")]
    Skipped {
        /// Its number.
        line: u64,
        /// What is wrong with it.
        flaw: Flaw,
    },
}
