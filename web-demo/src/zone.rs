//! A time zone from the list of its changes, since WASM has no zone database to look one up in.

use gpulse_report::input::TimeZone;

/// From each Unix second on, the offset from UTC in seconds. The first offset also holds before its time.
pub(crate) type Changes = [(i32, i32)];

/// The zone, by way of the TZif format (RFC 9636, version 1), which is how jiff takes one. `None` if it is not valid.
pub(crate) fn from_changes(changes: &Changes) -> Option<TimeZone> {
    let mut offsets: Vec<i32> = Vec::new();
    let mut times = Vec::new();
    let mut indices = Vec::new();
    for &(unix_s, offset_s) in changes {
        if !offsets.contains(&offset_s) {
            offsets.push(offset_s);
        }
        times.extend(unix_s.to_be_bytes());
        indices.push(u8::try_from(offsets.iter().position(|&known| known == offset_s)?).ok()?);
    }
    let abbreviation = b"LOC\0";
    let mut tzif = b"TZif".to_vec();
    // The version, the reserved bytes, and three counts of things that we leave out.
    tzif.resize(32, 0);
    for count in [changes.len(), offsets.len(), abbreviation.len()] {
        tzif.extend(u32::try_from(count).ok()?.to_be_bytes());
    }
    tzif.extend(times.iter().chain(&indices));
    for offset_s in offsets {
        // Then whether it is summer time, and where its abbreviation starts.
        tzif.extend(offset_s.to_be_bytes().into_iter().chain([0, 0]));
    }
    tzif.extend(abbreviation);
    TimeZone::tzif("local", &tzif).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_that_the_clocks_skip_takes_no_time() {
        // Berlin went to summer time at 2026-03-29T01:00Z.
        let zone = from_changes(&[(1_200_000_000, 3600), (1_774_746_000, 7200)]).unwrap();
        let unix_s = |text: &str| zone.to_timestamp(text.parse().unwrap()).unwrap().as_second();
        assert_eq!(unix_s("2026-03-29T01:59:59"), 1_774_745_999);
        assert_eq!(unix_s("2026-03-29T03:00:00"), 1_774_746_000);
        assert_eq!(unix_s("2000-01-01T01:00:00"), 946_684_800);
    }
}
