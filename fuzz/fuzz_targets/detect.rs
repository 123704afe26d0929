//! The detector: any bytes read the same however they are split, and gzip or UTF-16 around them changes nothing.

#![no_main]

use gpulse_fuzz::{ignore, read};
use gpulse_report::input::ReadOptions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |bytes: &[u8], piece| read(bytes, piece, &ReadOptions::default(), &mut ignore);
    let piece = 1 + bytes.len() % 300;

    // Each input tries one wrapping, in pieces. Its length picks which.
    match (bytes.len() % 4, str::from_utf8(bytes)) {
        (0, _) if !bytes.starts_with(&[0x1f, 0x8b]) => {
            assert_eq!(read(&gzip(bytes), piece), read(bytes, usize::MAX), "gzip made a difference")
        }
        (1, _) => {
            let gzip = gzip(bytes);
            let cut = read(&gzip[..gzip.len() - 1 - bytes.len() / 4 % 16], piece).1;
            assert!(!cut.is_ok_and(|info| info.skipped == 0), "a cut went unnoticed");
        }
        (2, Ok(text)) => {
            let text = format!("\u{feff}{}{text}", " ".repeat(256));
            let order = if (bytes.len() / 4).is_multiple_of(2) { u16::to_le_bytes } else { u16::to_be_bytes };
            let wide: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            assert_eq!(read(&wide, piece), read(text.as_bytes(), usize::MAX), "UTF-16 made a difference");
        }
        _ => assert_eq!(read(bytes, piece), read(bytes, usize::MAX), "the pieces made a difference"),
    }
});

/// A gzip file of one stored block. Setting up a compressor would take longer than all the rest.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    const HEADER: [u8; 11] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff, 1];
    let length = u16::try_from(bytes.len()).expect("fuzz/run keeps inputs short");
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    [
        &HEADER[..],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        bytes,
        &crc.sum().to_le_bytes(),
        &crc.amount().to_le_bytes(),
    ]
    .concat()
}
