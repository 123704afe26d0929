//! Why a run cannot be read, and what the page could ask the user in order to read it.

use std::io;

use gpulse_report::export::ExportError;
use gpulse_report::input::ReadError;
use gpulse_report::phases::PhaseListError;
use serde::Serialize;

const TOO_LARGE_HINT: &str = "hint: `gpulse report` reads input of any size, and `gpulse export --format csv --from T \
                              --to T` cuts out a part to look at here";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("It is {megabytes} MB, and this page takes up to 1,000 MB.\n{TOO_LARGE_HINT}")]
    TooManyBytes { megabytes: u64 },
    #[error("It has more than the 100 million samples that this page can hold.\n{TOO_LARGE_HINT}")]
    TooManySamples,
    #[error("{}", explain(cause))]
    Read { name: String, cause: Box<ReadError> },
    #[error("{cause}")]
    Phases { name: String, cause: PhaseListError },
    #[error("the time zone is not valid")]
    Zone,
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What would make a file readable.
#[derive(Debug, Serialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub(crate) enum Question<'a> {
    /// The names of the columns. The cells of the header and of a row are given where they are known.
    Columns { header: &'a [String], row: &'a [String] },
    /// Whether the day or the month comes first.
    Dates,
}

impl Error {
    /// The name of the file that is at fault, if one is.
    pub(crate) fn file(&self) -> Option<&str> {
        match self {
            Self::Read { name, .. } | Self::Phases { name, .. } => Some(name),
            _ => None,
        }
    }

    pub(crate) fn question(&self) -> Option<Question<'_>> {
        let Self::Read { cause, .. } = self else { return None };
        match &**cause {
            ReadError::NoHeader { row, .. } => Some(Question::Columns { header: &[], row: &row.cells }),
            ReadError::UnknownHeader { header, row, .. } => Some(Question::Columns { header: &header.cells, row }),
            ReadError::WrongColumns(_) => Some(Question::Columns { header: &[], row: &[] }),
            ReadError::DateOrder { .. } => Some(Question::Dates),
            _ => None,
        }
    }
}

/// The reader's own words, but for those that describe a row which the page shows cell by cell.
fn explain(cause: &ReadError) -> String {
    match cause {
        ReadError::NoHeader { cells, .. } => format!("It has {cells} columns and no header."),
        ReadError::UnknownHeader { cells, .. } => {
            format!("None of its {cells} columns has a name that is known as a reading of a GPU.")
        }
        other => other.to_string(),
    }
}
