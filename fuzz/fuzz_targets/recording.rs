//! The recording reader, on raw bytes and on a chunk behind a valid CRC, which would otherwise hide the decoder.

#![no_main]

use crc::{CRC_32_ISO_HDLC, Crc};
use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, Tally, Writer};
use gpulse_core::{Record, Sink};
use gpulse_fuzz::{Digest, ignore};
use gpulse_report::{Summarizer, SummaryOptions};

/// The bytes of a frame before its chunk, and after it.
const HEAD: usize = 6;
const TAIL: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_pieces(bytes);
    // In a seed, which is a whole recording, this is where the first chunk begins.
    let chunk = bytes.get(HEADER.len() + HEAD..bytes.len().saturating_sub(TAIL)).unwrap_or(bytes);
    if HEAD + chunk.len() + TAIL <= MAX_FRAME {
        let frame = seal(chunk);
        check_round_trip(&frame);
        let mut summarizer = Summarizer::new(SummaryOptions::default());
        decode(&frame, frame.len(), &mut summarizer);
        let text = summarizer.finish().to_string();
        assert!(!text.chars().any(|c| c.is_control() && c != '\n'), "a control character reached the report");
    }
});

fn decode(bytes: &[u8], piece: usize, sink: &mut impl Sink) -> Tally {
    let mut decoder = Decoder::new([0; MAX_FRAME]);
    bytes.chunks(piece.max(1)).for_each(|piece| decoder.feed(piece, sink));
    decoder.finish(sink)
}

fn check_pieces(bytes: &[u8]) {
    let digest = |piece| {
        let mut digest = Digest::default();
        (decode(bytes, piece, &mut digest), digest.value())
    };
    assert_eq!(digest(1 + bytes.len() % 61), digest(bytes.len()), "the pieces made a difference");
}

/// Whatever is read can be written again, and reads back as the same.
fn check_round_trip(frame: &[u8]) {
    let rewrite = |bytes: &[u8]| {
        let (mut rewritten, mut records) = (Vec::new(), 0);
        let mut writer = Writer::new([0; MAX_FRAME], |frame: &[u8]| rewritten.extend_from_slice(frame));
        decode(bytes, bytes.len(), &mut |record: Record<'_>| {
            records += 1;
            writer.record(record);
        });
        writer.flush();
        let refused = writer.refused();
        (rewritten, records - refused)
    };
    // The first writing may cut a long name; after that nothing changes.
    let once = rewrite(frame);
    assert_eq!(decode(&once.0, once.0.len(), &mut ignore).damaged, 0);
    assert_eq!(rewrite(&once.0), once);
}

fn seal(chunk: &[u8]) -> Vec<u8> {
    let length = chunk.len() as u16;
    let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(chunk);
    let frame = [&[0xf7, 0xc1], &length.to_le_bytes(), &(!length).to_le_bytes(), chunk, &crc.to_le_bytes()].concat();
    assert!(gpulse_core::codec::looks_like_recording(&frame), "the envelope has changed");
    frame
}
