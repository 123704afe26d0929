use crate::Time;

/// Which end of a phase a mark is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// The phase begins.
    Begin,
    /// The phase ends.
    End,
}

/// One end of one occurrence of a phase. An end belongs to the latest open begin with its `writer` and `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark<'a> {
    /// When.
    pub time: Time,
    /// Which end.
    pub edge: Edge,
    /// Who made it, usually a pid. Ids are the writer's own.
    pub writer: u32,
    /// Pairs a begin with its end.
    pub id: u64,
    /// The phase's name. An end may leave it empty.
    pub name: &'a str,
    /// On a begin, the index of the one GPU that the phase is tied to.
    pub gpu: Option<u16>,
    /// Items of work done, such as tokens. Those of the two ends add up.
    pub items: u64,
}

impl<'a> Mark<'a> {
    /// The begin of a phase that is tied to no GPU.
    pub const fn begin(time: Time, writer: u32, id: u64, name: &'a str) -> Self {
        Self { time, edge: Edge::Begin, writer, id, name, gpu: None, items: 0 }
    }

    /// The end of the phase that began with this `writer` and `id`.
    pub const fn end(time: Time, writer: u32, id: u64) -> Self {
        Self { time, edge: Edge::End, writer, id, name: "", gpu: None, items: 0 }
    }
}
