//! From a recording to another format.

use std::ffi::c_char;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gpulse::report::SummaryOptions;
use gpulse::report::export::{Export, ExportError, Format, Pass};
use gpulse::report::input::{ReadOptions, Reader, TimeZone};
use gpulse_core::Sink;

use super::error::{because, of_file};
use super::options::optional_path;
use crate::boundary::{Failure, Outcome, guard, text};
use crate::status::{GPULSE_BAD_VALUE, GPULSE_IO, GPULSE_NULL_POINTER, gpulse_status};

/// In place of a GPU's index, all of them.
pub const GPULSE_ALL_GPUS: u16 = 0xFFFF;

/// Converts a recording or a log, as `gpulse export` does. `format` is a name such as "state-log", "csv" or "jsonl".
/// `gpu` is an index or `GPULSE_ALL_GPUS`. `output` must not exist, and is not left behind by a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_export(
    input: *const c_char,
    format: *const c_char,
    gpu: u16,
    output: *const c_char,
) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (paths, format) = unsafe { (optional_path(input).zip(optional_path(output)), text(format)?) };
        let (input, output) = paths.ok_or(GPULSE_NULL_POINTER)?;
        let mut created = Vec::new();
        let outcome = export(input, format.parse()?, gpu, output, &mut created);
        outcome.inspect_err(|_| created.iter().for_each(|path| _ = std::fs::remove_file(path)))
    })
}

fn export(input: &Path, format: Format, gpu: u16, output: &Path, created: &mut Vec<PathBuf>) -> Outcome {
    let mut files = Vec::new();
    for suffix in format.suffixes() {
        let mut path = output.to_owned();
        path.as_mut_os_string().push(suffix);
        files.push(File::create_new(&path).map_err(|error| of_file("create", &path, &error))?);
        created.push(path);
    }
    let export = Export::new(format, files, &SummaryOptions::default())?;
    let mut pass = Pass::Again(if gpu == GPULSE_ALL_GPUS { export } else { export.only_gpu(gpu) });
    while let Pass::Again(mut export) = pass {
        read(input, &mut export)
            .map_err(|error| because(GPULSE_IO, format_args!("cannot read {}: {error}", input.display())))?;
        pass = export.end_pass()?;
    }
    Ok(())
}

fn read(path: &Path, sink: &mut impl Sink) -> Result<(), Box<dyn std::error::Error>> {
    let mut options = ReadOptions::default();
    options.zone = TimeZone::system();
    let (mut file, mut reader, mut piece) = (File::open(path)?, Reader::new(&options), vec![0; 1 << 16]);
    loop {
        match file.read(&mut piece)? {
            0 => return Ok(reader.finish(sink).map(drop)?),
            len => reader.feed(&piece[..len], sink)?,
        }
    }
}

impl From<ExportError> for Failure {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Write(error) => because(GPULSE_IO, format_args!("cannot write the export: {error}")),
            error => because(GPULSE_BAD_VALUE, error),
        }
    }
}
