//! Undoing what terminals, editors and web pages do to a line. What is left is safe to print.

use alloc::string::String;

use crate::line::characters;

const ESCAPE: char = '\x1b';

/// Any number of lines as text, if none of them needs cleaning.
pub(super) fn plain(bytes: &[u8]) -> Option<&str> {
    // No early exit, so that it vectorises.
    let is_plain = bytes.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r'));
    is_plain.then(|| str::from_utf8(bytes).ok())?
}

/// A line as UTF-8, with no colour codes, byte-order marks, odd spaces, or control characters but the tab.
pub(super) fn clean<'a>(raw: &'a [u8], buffer: &'a mut String) -> &'a str {
    plain(raw).unwrap_or_else(|| rewrite(raw, buffer))
}

#[cold]
fn rewrite<'a>(raw: &[u8], buffer: &'a mut String) -> &'a str {
    // With its NULs gone, the ASCII that PowerShell has appended to a UTF-8 file as UTF-16 lacks only this.
    let raw = raw.strip_prefix(b"\xff\xfe").unwrap_or(raw);
    let mut characters = characters(raw);
    buffer.clear();
    while let Some(character) = characters.next() {
        match character {
            ESCAPE => skip_escape_sequence(&mut characters),
            '\t' => buffer.push('\t'),
            '０'..='９' => buffer.extend(char::from_digit(u32::from(character) - u32::from('０'), 10)),
            _ if character.is_control() || is_invisible(character) => {}
            _ if character.is_whitespace() => buffer.push(' '),
            _ => buffer.push(character),
        }
    }
    buffer
}

fn skip_escape_sequence(characters: &mut impl Iterator<Item = char>) {
    match characters.next() {
        Some('[') => characters.find(|c| matches!(c, '@'..='~')),
        Some(']') => characters.find(|c| matches!(c, '\x07' | '\\')),
        Some('(' | ')') => characters.next(),
        _ => None,
    };
}

/// Byte-order marks, zero-width spaces, and the controls that reverse the direction of text.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A line without what a paste or a spreadsheet has put around it.
pub(super) fn unwrap(line: &str) -> &str {
    // A tab at either end is an empty cell only in a line that has others.
    let line = if line.trim_ascii().contains('\t') { line.trim_matches(' ') } else { line.trim_ascii() };
    let line = line.strip_prefix("> ").map_or(line, |quoted| quoted.trim_start_matches(' '));
    // A spreadsheet that expects another separator takes the whole line as its first cell.
    let first_cell = if line.contains(", ") { line.trim_end_matches(';') } else { line };
    let quoted = first_cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    quoted.filter(|inside| !inside.contains('"')).unwrap_or(first_cell)
}

/// Whether a line says nothing: it is blank, bare separators, a Markdown fence, or Excel's hint of the separator.
pub(super) fn is_filler(line: &str) -> bool {
    let is_blank = line.bytes().all(|byte| b" \t,;\"".contains(&byte));
    is_blank || line == ">" || line.starts_with("```") || line == "~~~" || line.len() <= 5 && line.starts_with("sep=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_of_a_line_is_left() {
        for (raw, text) in [
            (&b"\xef\xbb\xbfa\0\0b"[..], "ab"),
            (b"\x1b[1;31mred\x1b[0m\x1b]0;title\x07\x08", "red"),
            (b"45\xc2\xa0%\t\xc2\x9b", "45 %\t"),
            (b"h\xf6g \xe2\x80\xaeexe", "h\u{f6}g exe"),
        ] {
            assert_eq!(clean(raw, &mut String::new()), text);
        }
    }
}
