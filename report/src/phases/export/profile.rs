//! A profiler's trace, taken apart just far enough for more events to be added.

use std::collections::BTreeMap;
use std::io;

use serde_json::value::RawValue;

use crate::page::shorten;
use crate::words::printable;

pub(super) const BASE_KEY: &str = "baseTimeNanoseconds";
const EVENTS_KEY: &str = "traceEvents";

/// Why a trace cannot be merged into. The message says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// It is gzipped, and damaged.
    #[error("cannot unpack it: {0}")]
    Unpack(#[from] io::Error),
    /// It is not a trace in Chrome's JSON.
    #[error("it is not a trace in Chrome's JSON: {0}\nhint: give the file that PyTorch's export_chrome_trace wrote")]
    NotATrace(String),
}

impl From<serde_json::Error> for TraceError {
    fn from(error: serde_json::Error) -> Self {
        Self::NotATrace(shorten(&printable(&error.to_string()), 100))
    }
}

pub(super) struct Profile<'a> {
    /// The members of its object, but for the events.
    pub(super) members: BTreeMap<String, &'a RawValue>,
    /// The events, with commas between them.
    pub(super) events: &'a str,
    /// The Unix time from which its times count. Older traces have none, and count from 0.
    pub(super) base_ns: i64,
}

impl<'a> Profile<'a> {
    pub(super) fn parse(json: &'a [u8]) -> Result<Self, TraceError> {
        let whole: &RawValue = serde_json::from_slice(json)?;
        let (members, events) = if whole.get().starts_with('[') {
            (BTreeMap::new(), Some(whole))
        } else {
            let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(whole.get())?;
            let events = members.remove(EVENTS_KEY);
            (members, events)
        };
        let events = events.and_then(|events| events.get().strip_prefix('[')?.strip_suffix(']'));
        let events = events.ok_or_else(|| TraceError::NotATrace(format!("it has no list of {EVENTS_KEY}")))?;
        let base_ns = members.get(BASE_KEY).map(|base| serde_json::from_str(base.get().trim_matches('"')));
        Ok(Self { members, events: events.trim(), base_ns: base_ns.transpose()?.unwrap_or(0) })
    }
}
