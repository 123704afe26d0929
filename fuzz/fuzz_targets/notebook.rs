//! A notebook gives what the text of its outputs would, and any JSON reads the same however it is split.

#![no_main]

use gpulse_fuzz::{ignore, read};
use gpulse_report::input::ReadOptions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |bytes: &[u8], piece| read(bytes, piece, &ReadOptions::default(), &mut ignore);
    let piece = 1 + bytes.len() % 61;
    // Enough blank space for the detector to take what follows for text.
    let padding = " ".repeat(256);
    let opening = format!(r#"{{"cells": [{padding}{{"outputs": [{{"text": "#);
    match str::from_utf8(bytes) {
        Ok(text) if bytes.len().is_multiple_of(2) => {
            let text = format!("{padding}{text}\n");
            let notebook =
                format!("{opening}{}}}]}}]}}", serde_json::json!(text.split_inclusive('\n').collect::<Vec<_>>()));
            assert_eq!(
                read(notebook.as_bytes(), piece).0,
                read(text.as_bytes(), usize::MAX).0,
                "the notebook made a difference"
            );
        }
        _ => {
            let notebook = [opening.as_bytes(), bytes].concat();
            assert_eq!(read(&notebook, piece), read(&notebook, usize::MAX), "the pieces made a difference");
        }
    }
});
