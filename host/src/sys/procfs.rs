//! What `/proc` says of a process, read without allocating.

use std::io::Write;

use gpulse_core::SECOND;
use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// The fields of `/proc/PID/stat` that identify a process and place it in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    /// The kernel's name for it, which is cut to 15 bytes.
    pub(crate) command: heapless::String<64>,
    /// It has ended, and waits to be reaped.
    pub(crate) is_zombie: bool,
    /// Its first thread is in uninterruptible sleep, which nearly always means waiting for IO.
    pub(crate) is_blocked: bool,
    /// The id is that of a thread other than the first: `/proc` answers for those too, though it does not list them.
    pub(crate) is_thread: bool,
    pub(crate) parent: u32,
    pub(crate) group: u32,
    /// Its own time and that of the children it has waited for, in each mode.
    pub(crate) user_ticks: u64,
    pub(crate) system_ticks: u64,
    /// Its own time alone, in both modes.
    pub(crate) own_ticks: u64,
    pub(crate) threads: u64,
    /// Ticks from boot to its start.
    pub(crate) start: u64,
    pub(crate) rss_pages: u64,
}

impl Stat {
    /// `None` if there is no such process, or it is hidden from us.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        Self::parse(read(format_args!("/proc/{pid}/stat"), &mut [0; 1024])?)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        // The name may hold spaces and brackets of its own.
        let open = text.iter().position(|&byte| byte == b'(')?;
        let close = text.iter().rposition(|&byte| byte == b')')?;
        let name = text.get(open + 1..close)?.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let mut fields = str::from_utf8(&text[close + 1..]).ok()?.split_ascii_whitespace();
        let state = fields.next()?;
        let parent = fields.next()?.parse().ok()?;
        let group = fields.next()?.parse().unwrap_or(0);
        let mut number_after = |skipped| fields.nth(skipped)?.parse::<u64>().ok();
        let own_user = number_after(8)?;
        let own_system = number_after(0)?;
        let user_ticks = own_user + number_after(0)?;
        let system_ticks = own_system + number_after(0)?;
        let threads = number_after(2)?;
        let start = number_after(1)?;
        let rss_pages = number_after(1)?;
        // Only a process has a signal for its parent when it ends.
        let is_thread = fields.nth(13) == Some("-1");
        Some(Self {
            command: cut(name),
            is_zombie: matches!(state, "Z" | "X"),
            is_blocked: state == "D",
            is_thread,
            parent,
            group,
            user_ticks,
            system_ticks,
            own_ticks: own_user + own_system,
            threads,
            start,
            rss_pages,
        })
    }
}

pub(crate) fn ticks_to_us(ticks: u64) -> i64 {
    ticks as i64 * SECOND / rustix::param::clock_ticks_per_second() as i64
}

/// For how long a process's first thread has been ready to run with no core to run on.
pub(crate) fn run_queue_us(pid: u32) -> Option<i64> {
    let mut buffer = [0; 64];
    let text = str::from_utf8(read(format_args!("/proc/{pid}/schedstat"), &mut buffer)?).ok()?;
    Some(text.split_ascii_whitespace().nth(1)?.parse::<i64>().ok()? / 1000)
}

/// Adds to each of `sums` the number that follows its label, if `line` starts with that. A line need not be text.
pub(crate) fn add_figures<const N: usize>(sums: &mut [u64; N], labels: [&str; N], line: &[u8]) {
    for (label, sum) in labels.iter().zip(sums) {
        let rest = line.strip_prefix(label.as_bytes()).and_then(|rest| str::from_utf8(rest).ok());
        let figure = rest.and_then(|rest| rest.split_ascii_whitespace().next()?.parse().ok());
        *sum = sum.saturating_add(figure.unwrap_or(0));
    }
}

/// As much of `text` as fits.
pub(crate) fn cut<const N: usize>(text: &str) -> heapless::String<N> {
    let mut start = heapless::String::new();
    text.chars().try_for_each(|character| start.push(character)).ok();
    start
}

/// The start of a small file.
pub(crate) fn read<'a>(path: std::fmt::Arguments<'_>, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = rustix::io::read(open(path)?, &mut *buffer).ok()?;
    buffer.get(..length)
}

/// The strings of a file under `/proc/PID` that has a NUL after each. This one allocates.
pub(crate) fn strings(pid: u32, name: &str) -> Vec<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(Into::into).collect()
}

/// Looks variables up in the environment that a process started with. It finds none if we may not read that.
pub(crate) fn environment(pid: u32) -> impl Fn(&str) -> Option<String> {
    let variables = strings(pid, "environ");
    move |name| variables.iter().find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

/// A descriptor that becomes readable when a process ends, if the kernel has such.
pub(crate) fn exit_descriptor(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

fn open(path: std::fmt::Arguments<'_>) -> Option<OwnedFd> {
    let mut name = std::io::Cursor::new([0; 64]);
    name.write_fmt(path).ok()?;
    let name = &name.get_ref()[..name.position() as usize];
    rustix::fs::open(name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let stat = Stat::parse(b"7 (a) R 9 (b) S 3 7 7 0 -1 4194304 91 0 0 0 1 20 300 4000 20 0 1 0 5512 1 2").unwrap();
        assert_eq!((&*stat.command, stat.parent, stat.start), ("a) R 9 (b", 3, 5512));
        assert_eq!((stat.user_ticks, stat.system_ticks, stat.threads), (301, 4020, 1));
        assert_eq!((stat.group, stat.own_ticks, stat.rss_pages), (7, 21, 2));
    }

    #[test]
    fn our_own_parent_is_found() {
        assert_eq!(Stat::of(std::process::id()).unwrap().parent, std::os::unix::process::parent_id());
    }
}
