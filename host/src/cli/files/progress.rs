//! A progress bar on stderr, when that is a terminal and the reading takes a while.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sys::lock;

const FIRST_AFTER: Duration = Duration::from_millis(300);
const EVERY: Duration = Duration::from_millis(100);
const BAR_CELLS: u64 = 30;

/// Several threads may advance it. It wipes its line when it is dropped.
#[derive(Debug)]
pub(in crate::cli) struct Progress(Mutex<Bar>);

#[derive(Debug)]
struct Bar {
    total_bytes: Option<u64>,
    read_bytes: u64,
    start: Instant,
    /// When to draw next; `None` for never.
    due: Option<Instant>,
    is_drawn: bool,
}

impl Progress {
    /// A bar for this many bytes, if that is known. Unless it `is_wanted`, it is never drawn.
    pub(in crate::cli) fn new(total_bytes: Option<u64>, is_wanted: bool) -> Self {
        Self(Mutex::new(Bar::new(total_bytes, is_wanted)))
    }

    pub(super) fn advance(&self, bytes: u64) {
        lock(&self.0).advance(bytes);
    }
}

impl Bar {
    fn new(total_bytes: Option<u64>, is_wanted: bool) -> Self {
        let start = Instant::now();
        let due = (is_wanted && io::stderr().is_terminal()).then(|| start + FIRST_AFTER);
        Self { total_bytes, read_bytes: 0, start, due, is_drawn: false }
    }

    fn advance(&mut self, bytes: u64) {
        self.read_bytes += bytes;
        if self.due.is_some_and(|due| due <= Instant::now()) {
            io::stderr().write_all(format!("\r{}\x1b[K", self.line(self.start.elapsed())).as_bytes()).ok();
            self.due = Some(Instant::now() + EVERY);
            self.is_drawn = true;
        }
    }

    fn line(&self, elapsed: Duration) -> String {
        let megabytes = self.read_bytes / 1_000_000;
        let Some(total) = self.total_bytes.map(|total| total.max(self.read_bytes).max(1)) else {
            return format!("reading: {megabytes} MB");
        };
        let filled = (BAR_CELLS * self.read_bytes / total) as usize;
        let left_s = elapsed.as_secs_f64() * (total - self.read_bytes) as f64 / self.read_bytes.max(1) as f64;
        let bar = "#".repeat(filled);
        let width = BAR_CELLS as usize;
        let percent = 100 * self.read_bytes / total;
        format!("reading [{bar:-<width$}] {percent:3}% of {} MB, {left_s:.0} s left", total.div_ceil(1_000_000))
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if self.is_drawn {
            io::stderr().write_all(b"\r\x1b[K").ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_shows_the_share_read_and_the_time_left() {
        let mut progress = Bar::new(Some(400_000_000), false);
        progress.advance(100_000_000);
        assert_eq!(
            progress.line(Duration::from_secs(2)),
            "reading [#######-----------------------]  25% of 400 MB, 6 s left"
        );
    }

    #[test]
    fn a_file_that_grows_stops_at_the_end_of_the_bar() {
        let mut progress = Bar::new(Some(10), false);
        progress.advance(20);
        assert!(progress.line(Duration::from_secs(2)).contains("#] 100%"));
    }
}
