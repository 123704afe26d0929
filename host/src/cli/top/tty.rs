//! Taking over the terminal, and giving it back as it was.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::{Mutex, Once};

use ratatui::backend::TermionBackend;
use ratatui::layout::{Rect, Size};
use ratatui::text::{Line, Text};
use ratatui::{TerminalOptions, Viewport};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use crate::sys::lock;

/// Switches to the alternate screen, and clears it.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[2J";
const CLEAR: &[u8] = b"\x1b[2J";
/// Switches back, with the cursor shown.
const LEAVE: &[u8] = b"\x1b[0m\x1b[?25h\x1b[?1049l";
/// For a terminal that does not say, such as one on a serial line.
const USUAL_SIZE: Size = Size::new(80, 24);
/// Enough for a whole frame, so that it takes one write.
const BUFFER_BYTES: usize = 64 << 10;

/// The modes to go back to, while the terminal is ours. The panic hook needs them too.
static ORIGINAL_MODES: Mutex<Option<Termios>> = Mutex::new(None);

type Terminal = ratatui::Terminal<TermionBackend<BufWriter<Stdout>>>;

/// The whole of the terminal on stdout, until it is dropped.
pub(super) struct FullScreen {
    terminal: Terminal,
}

impl FullScreen {
    /// It keeps the size that the terminal has now, until it is [cleared](Self::clear).
    pub(super) fn enter() -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            // A message on the alternate screen would vanish with it.
            let print_message = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                print_message(panic);
            }));
        });

        let screen = Self { terminal: blank_terminal()? };
        let mut modes = termios::tcgetattr(io::stdout())?;
        lock(&ORIGINAL_MODES).get_or_insert_with(|| modes.clone());
        // Not quite raw: Ctrl-C and Ctrl-Z stay signals.
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(io::stdout(), OptionalActions::Now, &modes)?;
        io::stdout().write_all(ENTER)?;
        Ok(screen)
    }

    /// Clears the screen, and takes its size anew.
    pub(super) fn clear(&mut self) -> io::Result<()> {
        self.terminal = blank_terminal()?;
        io::stdout().write_all(CLEAR).and_then(|()| io::stdout().flush())
    }

    pub(super) fn size(&mut self) -> Size {
        self.terminal.get_frame().area().as_size()
    }

    /// Writes the cells that differ from the last frame's.
    pub(super) fn draw(&mut self, lines: Vec<Line<'_>>) -> io::Result<()> {
        self.terminal.draw(|frame| frame.render_widget(Text::from(lines), frame.area())).map(drop)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        self.terminal.show_cursor().ok();
        restore();
    }
}

/// A terminal of stdout's present size, which takes the screen to be blank.
fn blank_terminal() -> io::Result<Terminal> {
    let window = termios::tcgetwinsize(io::stdout())?;
    let size = Some(Size::new(window.ws_col, window.ws_row)).filter(|size| size.width > 0 && size.height > 0);
    let size = size.unwrap_or(USUAL_SIZE);
    let backend = TermionBackend::new(BufWriter::with_capacity(BUFFER_BYTES, io::stdout()));
    let viewport = Viewport::Fixed(Rect::new(0, 0, size.width, size.height));
    Terminal::with_options(backend, TerminalOptions { viewport })
}

/// A terminal that has gone needs nothing more, so errors do not matter.
fn restore() {
    if let Some(modes) = lock(&ORIGINAL_MODES).take() {
        let mut stdout = io::stdout();
        stdout.write_all(LEAVE).and_then(|()| stdout.flush()).ok();
        termios::tcsetattr(stdout, OptionalActions::Now, &modes).ok();
    }
}
