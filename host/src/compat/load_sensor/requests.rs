//! What the daemon asks for. It takes no more memory for a longer line.

const QUIT: &[u8] = b"quit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Report,
    Quit,
}

/// Turns the bytes of standard input into requests.
#[derive(Debug, Default)]
pub(super) struct Requests {
    start_of_line: heapless::Vec<u8, { QUIT.len() }>,
}

impl Requests {
    /// Takes a byte, and returns the request if that ends one. Any line that does not begin with `quit` asks for a report.
    pub(super) fn push(&mut self, byte: u8) -> Option<Request> {
        if byte != b'\n' {
            self.start_of_line.push(byte).ok();
            return None;
        }
        Some(if *std::mem::take(&mut self.start_of_line) == *QUIT { Request::Quit } else { Request::Report })
    }
}

#[cfg(test)]
mod tests {
    use super::Request::{Quit, Report};
    use super::*;

    #[test]
    fn only_a_line_that_begins_with_quit_ends_the_sensor() {
        let mut requests = Requests::default();
        let found: Vec<_> =
            b"\nqui\n quit\n\xff\0\nquit now\r\nunfinished".iter().filter_map(|&byte| requests.push(byte)).collect();
        assert_eq!(found, [Report, Report, Report, Report, Quit]);
    }
}
