//! The lines of `nvidia-smi -L`.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{char, space1, u16 as index};
use nom::combinator::{all_consuming, rest};
use nom::sequence::{delimited, preceded};

use super::grammar::Parsed;

/// A line of `nvidia-smi -L`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListLine<'a> {
    /// `GPU 0: Tesla K80 (UUID: GPU-…)`.
    #[non_exhaustive]
    Gpu {
        /// Its index.
        index: u16,
        /// Its model.
        name: &'a str,
        /// Its UUID as printed, which may be a bare `GPU-`. Empty where the driver gives a serial number instead.
        uuid: &'a str,
    },
    /// A MIG device of the GPU above it.
    Partition,
}

impl<'a> ListLine<'a> {
    /// Reads a line, however it is indented.
    pub fn parse(line: &'a str) -> Option<Self> {
        let partition = (tag("MIG "), take_until("Device"), take_until("(UUID:"), rest).map(|_| Self::Partition);
        all_consuming(alt((gpu, partition))).parse(line.trim_ascii()).ok().map(|(_, line)| line)
    }
}

fn gpu(line: &str) -> Parsed<'_, ListLine<'_>> {
    let number = delimited((tag("GPU"), space1), index, char(':'));
    let named = |label| (take_until(label), delimited(tag(label), take_until(")"), char(')')));
    let identity = alt((named("(UUID:"), named("(S/N:").map(|(name, _)| (name, ""))));
    (number, preceded(space1, identity))
        .map(|(index, (name, uuid))| ListLine::Gpu { index, name: str::trim_ascii(name), uuid: uuid.trim_ascii() })
        .parse(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_brackets_and_a_cut_line_is_refused() {
        let gpu = ListLine::Gpu { index: 12, name: "Orin (nvgpu)", uuid: "GPU-7" };
        assert_eq!(ListLine::parse("GPU 12: Orin (nvgpu) (UUID: GPU-7)"), Some(gpu));
        assert_eq!(ListLine::parse("  MIG 1g.10gb   Device  0: (UUID: MIG-1)"), Some(ListLine::Partition));
        assert_eq!(ListLine::parse("GPU 0: Tesla T4 (UUID: GPU-7"), None);
    }
}
