//! The words for things that the report, the exports and the viewer all name.

use std::borrow::Cow;

use gpulse_core::{EventKind, Fault, throttle, xid};

/// `text` with a `?` for each character that could steer a terminal or reorder a line.
///
/// ```
/// assert_eq!(gpulse_report::printable("\x1b[2Jtrain\u{202e}.py"), "?[2Jtrain?.py");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(steers) { Cow::Owned(text.replace(steers, "?")) } else { Cow::Borrowed(text) }
}

pub(crate) fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// A fault, a recovery or an Xid error in a few words; `None` for other events.
pub fn describe_event(kind: EventKind) -> Option<String> {
    Some(match kind {
        EventKind::Fault(Fault::Lost) => "lost: the driver cannot reach it".to_owned(),
        EventKind::Fault(Fault::Hung) => "hung: a call to the driver did not return".to_owned(),
        EventKind::Fault(Fault::Crashed) => "crashed: the driver's library died in a call".to_owned(),
        EventKind::Fault(other) => other.name().to_owned(),
        EventKind::Recovered => "recovered: it answers again".to_owned(),
        EventKind::Xid(number) => {
            xid::meaning(number).map_or_else(|| format!("Xid {number}"), |meaning| format!("Xid {number}: {meaning}"))
        }
        _ => return None,
    })
}

/// Something that holds a GPU's clocks down against its user's wish.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThrottleCause {
    /// Its name in JSON, such as `power_cap`.
    pub name: &'static str,
    /// What follows "held back by".
    pub words: &'static str,
    bits: i64,
    /// More specific bits, which are set along with `bits` when they are the real cause.
    unless: i64,
}

impl ThrottleCause {
    const HEAT: i64 = throttle::SOFTWARE_THERMAL | throttle::HARDWARE_THERMAL;

    pub(crate) const ALL: &'static [Self; 6] = &[
        Self { name: "power_cap", words: "the power cap", bits: throttle::POWER_CAP, unless: 0 },
        Self { name: "thermal", words: "heat", bits: Self::HEAT, unless: 0 },
        Self { name: "power_brake", words: "the power supply", bits: throttle::POWER_BRAKE, unless: 0 },
        Self {
            name: "hardware_slowdown",
            words: "a hardware slowdown",
            bits: throttle::HARDWARE_SLOWDOWN,
            unless: throttle::HARDWARE_THERMAL | throttle::POWER_BRAKE,
        },
        Self { name: "board_limit", words: "the board's operating limit", bits: throttle::BOARD_LIMIT, unless: 0 },
        Self { name: "reliability", words: "the chip's reliability limit", bits: throttle::RELIABILITY, unless: 0 },
    ];

    /// The causes in a value of `throttle_reasons`. Idleness, and clocks that someone has set, are not among them.
    pub fn all_in(reasons: i64) -> impl Iterator<Item = &'static Self> {
        Self::ALL.iter().filter(move |cause| cause.is_in(reasons))
    }

    pub(crate) fn is_in(&self, reasons: i64) -> bool {
        reasons & self.bits != 0 && reasons & self.unless == 0
    }
}
