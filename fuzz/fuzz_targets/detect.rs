//! The detector: any bytes read the same however they are split, and gzip or UTF-16 around them changes nothing.

#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use gpulse_fuzz::{ignore, read};
use gpulse_report::input::ReadOptions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |bytes: &[u8], piece| read(bytes, piece, &ReadOptions::default(), &mut ignore);
    let piece = 1 + bytes.len() % 300;
    let whole = read(bytes, bytes.len());
    assert_eq!(read(bytes, piece), whole, "the pieces made a difference");

    if !bytes.starts_with(&[0x1f, 0x8b]) {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
        gzip.write_all(bytes).unwrap();
        let gzip = gzip.finish().unwrap();
        assert_eq!(read(&gzip, piece), whole, "gzip made a difference");
        let cut = read(&gzip[..gzip.len() - 1 - bytes.len() % 16], piece).1;
        assert!(!cut.is_ok_and(|info| info.skipped == 0), "a cut went unnoticed");
    }
    if let Ok(text) = str::from_utf8(bytes) {
        let text = format!("\u{feff}{}{text}", " ".repeat(256));
        let order = if piece.is_multiple_of(2) { u16::to_le_bytes } else { u16::to_be_bytes };
        let wide: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(read(&wide, piece), read(text.as_bytes(), piece), "UTF-16 made a difference");
    }
});
