//! From a terminal's bytes to keys.
//!
//! The terminal crates' own parsers wait for the rest of an escape sequence, or panic without it. This one never holds
//! up the loop that also watches the driver.

const ESCAPE: char = '\x1b';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Char(char),
    Enter,
    Escape,
    Backspace,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    /// Ctrl-L.
    Redraw,
}

/// The keys in what one read gave. Those that mean nothing here, and a sequence that is cut short, are left out.
pub(super) fn decode(bytes: &[u8]) -> Vec<Key> {
    let text = String::from_utf8_lossy(bytes);
    let mut characters = text.chars().peekable();
    let mut keys = Vec::new();
    while let Some(character) = characters.next() {
        keys.extend(match character {
            ESCAPE if characters.next_if(|&next| next == '[' || next == 'O').is_some() => sequence(&mut characters),
            ESCAPE => Some(Key::Escape),
            '\r' | '\n' => Some(Key::Enter),
            '\x7f' | '\x08' => Some(Key::Backspace),
            '\t' => Some(Key::Right),
            '\x0c' => Some(Key::Redraw),
            _ => (!character.is_control() && character != char::REPLACEMENT_CHARACTER).then_some(Key::Char(character)),
        });
    }
    keys
}

/// Takes the rest of an escape sequence: its parameters, and the letter or tilde that ends it.
fn sequence(characters: &mut impl Iterator<Item = char>) -> Option<Key> {
    let mut parameters = String::new();
    let last = characters.find(|&character| {
        parameters.push(character);
        ('@'..='~').contains(&character)
    })?;
    match (last, parameters.as_str()) {
        ('A', _) => Some(Key::Up),
        ('B', _) => Some(Key::Down),
        ('C', _) => Some(Key::Right),
        ('D' | 'Z', _) => Some(Key::Left),
        ('H', _) | (_, "1~" | "7~") => Some(Key::Home),
        ('F', _) | (_, "4~" | "8~") => Some(Key::End),
        (_, "5~") => Some(Key::PageUp),
        (_, "6~") => Some(Key::PageDown),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Key::*;
    use super::*;

    #[test]
    fn each_terminals_spelling_gives_the_same_key() {
        assert_eq!(decode(b"\x1b[A\x1bOA\x1b[1;5A"), [Up; 3]);
        assert_eq!(decode(b"\x1b[H\x1bOH\x1b[1~\x1b[7~"), [Home; 4]);
        assert_eq!(decode("/é\x7f\r\x1bq".as_bytes()), [Char('/'), Char('é'), Backspace, Enter, Escape, Char('q')]);
    }

    #[test]
    fn what_is_unknown_or_cut_short_types_nothing() {
        assert_eq!(decode(b"\x1b[24~\x1b[200~a\xff\x01\x1b[5"), [Char('a')]);
    }
}
