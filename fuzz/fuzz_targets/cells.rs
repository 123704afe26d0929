//! The line parsers agree with plainer ways to read the same text.

#![no_main]

use gpulse_parsers::line::{Cell, DateOrder, Dialect, Heading, Notation, Separator, Timestamp};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for line in text.lines() {
        check_splitting(line);
        check_prefixes(line);
        for cell in Separator::Comma.cells(line) {
            check_number(cell);
            check_timestamp(cell);
            let field = |text: &str| Heading::parse(text, Dialect::Query).field;
            // `GPM:` is the one part of a unit that must be in capitals.
            assert!(field(cell) == field(&cell.to_ascii_lowercase()) || cell.contains("GPM:"), "case mattered");
        }
    }
});

fn check_splitting(line: &str) {
    if !line.contains('"') {
        assert!(Separator::Comma.cells(line).eq(line.split(',').map(str::trim_ascii)));
        assert!(Separator::Spaces.cells(line).eq(line.split_ascii_whitespace()));
    }
    let quoted = line.replace('"', "\"\"");
    assert!(Separator::Semicolon.cells(&format!("\"{quoted}\";a")).eq([quoted.trim_ascii(), "a"]));
}

fn check_prefixes(line: &str) {
    for (_, rest) in Timestamp::split_off(line) {
        assert!(line.ends_with(rest) && rest.len() < line.len());
    }
}

fn check_number(cell: &str) {
    if let (Cell::Number(number, None), Ok(float)) = (Cell::parse(cell, Notation::Decimal), cell.parse::<f64>()) {
        match number.times(1000) {
            Some(exact) => assert!((exact as f64 - float * 1e3).abs() <= 0.501 + (float * 1e-9).abs(), "{exact}"),
            None => assert!(float.abs() > 9e15 || float == 0.0, "{float} fits"),
        }
    }
}

fn check_timestamp(cell: &str) {
    let instant = Timestamp::parse(cell).map(|stamp| stamp.face_value_us(DateOrder::DayFirst));
    assert!(instant.is_none_or(|us| us.abs() < 5_000_000_000_000_000), "a time after 2128");
}
