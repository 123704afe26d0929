//! What `nvidia-smi` prints in place of readings.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_until, take_while1};
use nom::character::complete::{space0, u16 as index};
use nom::combinator::opt;
use nom::sequence::{delimited, terminated};

use super::grammar::Parsed;

/// An error message from `nvidia-smi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// A GPU cannot be reached.
    #[non_exhaustive]
    Unreachable {
        /// Its index, which only newer drivers print.
        index: Option<u16>,
        /// Its PCI address.
        bus_id: &'a str,
    },
    /// The driver does not have the field of this name.
    UnknownField(&'a str),
    /// Any other failure.
    Failure,
}

impl<'a> Notice<'a> {
    /// Reads a line.
    pub fn parse(line: &'a str) -> Option<Self> {
        const FAILURES: &[&str] =
            &["Failed to ", "Unable to ", "NVIDIA-SMI has failed", "NVIDIA-SMI couldn't", "No devices were found"];
        let unknown_field = delimited(tag("Field \""), take_until("\""), tag("\" is not a valid field"));
        let specific = alt((unreachable, unknown_field.map(Self::UnknownField))).parse(line);
        let failure = || FAILURES.iter().any(|start| line.starts_with(start)).then_some(Self::Failure);
        specific.ok().map(|(_, notice)| notice).or_else(failure)
    }
}

/// The GPU is spelt `GPU 0000:65:00.0:`, `GPU0000:65:00.0:` or `GPU1: 0000:04:00.0:`.
fn unreachable(line: &str) -> Parsed<'_, Notice<'_>> {
    let opening = (tag("Unable to determine the device handle for "), tag_no_case("GPU"), space0);
    let address = take_while1(|c: char| c.is_ascii_hexdigit() || matches!(c, ':' | '.'));
    (opening, opt(terminated(index, tag(": "))), address)
        .map(|(_, index, address): (_, _, &str)| Notice::Unreachable { index, bus_id: address.trim_end_matches(':') })
        .parse(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreachable_gpu_is_named_in_each_spelling() {
        for (gpu, index) in [("GPU 0000:65:00.0", None), ("GPU0000:65:00.0", None), ("GPU1: 0000:65:00.0", Some(1))] {
            let line = format!("Unable to determine the device handle for {gpu}: Unknown Error");
            assert_eq!(Notice::parse(&line), Some(Notice::Unreachable { index, bus_id: "0000:65:00.0" }));
        }
    }

    #[test]
    fn a_rejected_field_is_named() {
        assert_eq!(Notice::parse("Field \"a.b\" is not a valid field to query."), Some(Notice::UnknownField("a.b")));
    }
}
