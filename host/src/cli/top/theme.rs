//! The colours and the characters that a terminal can show.

use gpulse_report::printable;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Theme {
    pub(super) has_colour: bool,
    pub(super) has_unicode: bool,
}

/// What some text means. Colour never says more than the words do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Faint,
    Heading,
    Chart,
    Good,
    Warning,
    Bad,
}

impl Theme {
    /// `variable` gives those that are set, and not empty.
    pub(super) fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(&variable).unwrap_or_default();
        let is_utf8 = locale.to_ascii_lowercase().replace('-', "").contains("utf8");
        // The font of Linux's console has no braille.
        let is_console = variable("TERM").is_some_and(|name| name == "linux");
        Self { has_colour: variable("NO_COLOR").is_none(), has_unicode: is_utf8 && !is_console }
    }

    /// All text goes through here, since some of it is other users' and could steer the terminal.
    pub(super) fn span(self, text: &str, tone: Tone) -> Span<'static> {
        let text = printable(text);
        let text = if self.has_unicode { text.into_owned() } else { text.replace(|c: char| !c.is_ascii(), "?") };
        Span::styled(text, self.style(tone))
    }

    fn style(self, tone: Tone) -> Style {
        let coloured = |colour| if self.has_colour { Style::new().fg(colour) } else { Style::new() };
        match tone {
            Tone::Plain => Style::new(),
            Tone::Faint => Style::new().dim(),
            Tone::Heading => Style::new().bold(),
            Tone::Chart => coloured(Color::Cyan),
            Tone::Good => coloured(Color::Green),
            Tone::Warning => coloured(Color::Yellow),
            Tone::Bad => coloured(Color::Red).bold(),
        }
    }
}
