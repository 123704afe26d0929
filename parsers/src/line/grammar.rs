//! What the nom grammars share.

/// What a nom parser returns. A line that does not match needs no more said about it.
pub(crate) type Parsed<'a, T> = nom::IResult<&'a str, T, ()>;
