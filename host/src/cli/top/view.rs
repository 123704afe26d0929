//! What the user has chosen to see, and the keys that change it.

use std::ops::{ControlFlow, Range};

use super::history::SPANS_S;
use super::keys::Key;
use super::processes::Query;
use super::snapshot::{GpuRow, ProcessRow, Snapshot};

const MAX_FILTER_LEN: usize = 200;

pub(super) const HELP: &str = "\
Up Down, k j      choose a process; also PageUp, PageDown, Home and End
Enter             show all of that process, with its whole command
s S, r            sort by the next or the previous column; reverse the order
/                 filter by pid, user, job, container or command; Esc clears
Left Right, h l   choose the GPU whose power is charted
g                 list only that GPU's processes, or all again
+ -               chart a shorter or a longer time
q                 quit

Util      the share of time in which some kernel ran, however small
History   the same, over the time of the chart
SM        of a GPU, the share of its SMs that had work;
          of a process, the share of time in which its kernels ran
Tensor    the share of time in which the tensor cores worked
Energy    since this view started
State     its users, after what holds it back; or free, hung, lost, stale
Idle      for how long a process has held 1 GiB or more and run nothing
-         not known, which is never shown as 0";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Tables,
    /// The filter is being typed.
    Filter,
    Help,
    /// All of the process at the cursor.
    Process,
}

#[derive(Debug)]
pub(super) struct View {
    pub(super) mode: Mode,
    pub(super) query: Query,
    /// The GPU and pid of the chosen process. The cursor follows it when the order changes.
    pub(super) cursor: Option<(u16, u32)>,
    /// The position of the chosen GPU among the whole GPUs.
    gpu: usize,
    /// The position of the charts' span in [`SPANS_S`].
    span: usize,
    /// The positions of the processes in the last frame.
    shown: Range<usize>,
}

impl Default for View {
    fn default() -> Self {
        Self { mode: Mode::Tables, query: Query::default(), cursor: None, gpu: 0, span: 2, shown: 0..0 }
    }
}

impl View {
    pub(super) fn span_s(&self) -> i64 {
        SPANS_S[self.span]
    }

    pub(super) fn gpu<'a>(&self, snapshot: &'a Snapshot<'a>) -> Option<&'a GpuRow<'a>> {
        snapshot.gpus.get(self.gpu)
    }

    pub(super) fn cursor_in(&self, rows: &[&ProcessRow<'_>]) -> Option<usize> {
        rows.iter().position(|row| Some(row.key()) == self.cursor)
    }

    /// Scrolls as little as brings the cursor into `height` lines, and returns which of `rows` they show.
    pub(super) fn scroll(&mut self, rows: &[&ProcessRow<'_>], height: usize) -> Range<usize> {
        let mut first = self.shown.start;
        if let Some(cursor) = self.cursor_in(rows) {
            first = first.max((cursor + 1).saturating_sub(height)).min(cursor);
        }
        first = first.min(rows.len().saturating_sub(height));
        self.shown = first..rows.len().min(first + height);
        self.shown.clone()
    }

    /// Breaks if the key means to quit.
    pub(super) fn press(&mut self, key: Key, snapshot: &Snapshot<'_>) -> ControlFlow<()> {
        match (self.mode, key) {
            (Mode::Filter, key) => self.edit_filter(key),
            (_, Key::Char('q')) => return ControlFlow::Break(()),
            (Mode::Help | Mode::Process, _) => self.mode = Mode::Tables,
            (Mode::Tables, key) => self.navigate(key, snapshot),
        }
        ControlFlow::Continue(())
    }

    fn edit_filter(&mut self, key: Key) {
        match key {
            Key::Char(character) if self.query.filter.len() < MAX_FILTER_LEN => self.query.filter.push(character),
            Key::Backspace => _ = self.query.filter.pop(),
            Key::Enter => self.mode = Mode::Tables,
            Key::Escape => {
                self.query.filter.clear();
                self.mode = Mode::Tables;
            }
            _ => {}
        }
        self.go_to_top();
    }

    fn navigate(&mut self, key: Key, snapshot: &Snapshot<'_>) {
        let page = self.shown.len().max(1) as isize;
        match key {
            Key::Up | Key::Char('k') => self.move_cursor(-1, snapshot),
            Key::Down | Key::Char('j') => self.move_cursor(1, snapshot),
            Key::PageUp => self.move_cursor(-page, snapshot),
            Key::PageDown | Key::Char(' ') => self.move_cursor(page, snapshot),
            Key::Home => self.move_cursor(isize::MIN, snapshot),
            Key::End => self.move_cursor(isize::MAX, snapshot),
            Key::Enter => {
                self.move_cursor(0, snapshot);
                self.mode = if self.cursor.is_some() { Mode::Process } else { Mode::Tables };
            }
            Key::Left | Key::Char('h') => self.move_gpu(-1, snapshot),
            Key::Right | Key::Char('l') => self.move_gpu(1, snapshot),
            Key::Char('g') => {
                self.query.gpu = self.gpu(snapshot).map(|gpu| gpu.info().index).filter(|_| self.query.gpu.is_none());
                self.go_to_top();
            }
            Key::Char(letter @ ('s' | 'S')) => {
                self.query.sort = self.query.sort.moved(if letter == 's' { 1 } else { -1 });
                self.go_to_top();
            }
            Key::Char('r') => {
                self.query.is_reversed ^= true;
                self.go_to_top();
            }
            Key::Char('/') => self.mode = Mode::Filter,
            Key::Escape => {
                self.query.filter.clear();
                self.query.gpu = None;
                self.go_to_top();
            }
            Key::Char('+' | '=') => self.span = self.span.saturating_sub(1),
            Key::Char('-') => self.span = (self.span + 1).min(SPANS_S.len() - 1),
            Key::Char('?') => self.mode = Mode::Help,
            _ => {}
        }
    }

    fn go_to_top(&mut self) {
        self.cursor = None;
        self.shown = 0..self.shown.len();
    }

    /// Where there is no cursor yet, one step down is to the first row that is shown.
    fn move_cursor(&mut self, steps: isize, snapshot: &Snapshot<'_>) {
        let rows = self.query.select(&snapshot.processes);
        let position = match self.cursor_in(&rows) {
            Some(position) => position.saturating_add_signed(steps),
            None => self.shown.start.saturating_add_signed(if steps == 1 { 0 } else { steps }),
        };
        self.cursor = rows.get(position).or(rows.last()).map(|row| row.key());
    }

    fn move_gpu(&mut self, steps: isize, snapshot: &Snapshot<'_>) {
        self.gpu = (self.gpu as isize + steps).checked_rem_euclid(snapshot.gpus.len() as isize).unwrap_or(0) as usize;
        if self.query.gpu.is_some() {
            self.query.gpu = self.gpu(snapshot).map(|gpu| gpu.info().index);
            self.go_to_top();
        }
    }
}
