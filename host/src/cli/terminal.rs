//! Fitting text to the terminal.

use std::borrow::Cow;
use std::io;

use unicode_truncate::UnicodeTruncateStr;

/// How many columns stdout has; `None` if it is no terminal, or does not say.
pub(super) fn width() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| size.ws_col.into()).filter(|&columns| columns > 0)
}

/// `text` in at most `width` columns. What has been cut ends in a `+`, as in top(1).
pub(super) fn cut(text: &str, width: usize) -> Cow<'_, str> {
    match text.unicode_truncate(width) {
        (kept, _) if kept.len() == text.len() || width == 0 => kept.into(),
        _ => format!("{}+", text.unicode_truncate(width - 1).0).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!([cut("train", 5), cut("train", 4), cut("学习率", 4), cut("a", 0)], ["train", "tra+", "学+", ""]);
    }
}
