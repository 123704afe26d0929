//! Finds the descriptors that are open on a GPU, at a cost that does not depend on how many processes there are.
//!
//! Only root can ask the kernel who has a DRM device open. Anyone else must look through `/proc/PID/fd`, and to do all
//! of that each second would cost more than everything else that we do. So each round has a fixed budget. Half goes
//! to recent processes, since most programs open the GPU soon after they start. Half goes to a sweep through all
//! processes, which carries on where it stopped.

use std::collections::VecDeque;
use std::path::Path;

use gpulse_core::{MILLISECOND, SECOND, Time};

use crate::source::amd::attribute::{Attribute, Folder, short_path};

/// A little under a second, so that no read at the default period falls just short of it.
const ROUND_US: i64 = 900 * MILLISECOND;
/// How long a process counts as recent.
const RECENT_US: i64 = 120 * SECOND;
const MAX_RECENT: usize = 256;

/// The budget of each half of a round. A step is a look at one descriptor.
const STEPS: usize = 192;
/// The first sweep is longer, to find at once what is already running on a machine of ordinary size.
const FIRST_SWEEP_STEPS: usize = 4096;
/// What listing a process's descriptors costs.
const STEPS_TO_LIST: usize = 4;
/// Descriptors are numbered from the lowest that is free, so a GPU's is seldom beyond these.
const MAX_DESCRIPTORS: usize = 1024;

/// `/proc` lists a process at its pid plus a little more than this, and lists no threads.
const FIRST_PROCESS_POSITION: u64 = 256;

pub(super) struct FdScanner {
    /// What the path of a GPU's device starts with.
    devices: Box<str>,
    /// It ends with the pid that was given out last.
    loadavg: Option<Attribute>,
    newest_pid: Option<u32>,
    /// Each with the time when it was first seen. The next to be looked at is in front.
    recent: VecDeque<(u32, Time)>,
    sweep_position: u64,
    last_round: Option<Time>,
}

impl FdScanner {
    pub(super) fn new(procfs: &Path, devices: &str) -> Self {
        Self {
            devices: devices.into(),
            loadavg: Attribute::open(&procfs.join("loadavg")).ok(),
            newest_pid: None,
            recent: VecDeque::with_capacity(MAX_RECENT),
            sweep_position: 0,
            last_round: None,
        }
    }

    /// Does a round if one is due. `found` gets a pid and a descriptor, which it may have had before.
    pub(super) fn search(&mut self, procfs: &Folder, now: Time, mut found: impl FnMut(u32, u32)) {
        if self.last_round.is_some_and(|last| now.since(last) < ROUND_US) {
            return;
        }
        let sweep_steps = if self.last_round.replace(now).is_none() { FIRST_SWEEP_STEPS } else { STEPS };
        self.sweep(procfs, sweep_steps, &mut found);
        self.watch_new_processes(procfs);
        self.scan_recent(procfs, now, &mut found);
    }

    /// Has a process looked at often, as if it had just started.
    pub(super) fn watch(&mut self, pid: u32) {
        if self.recent.iter().any(|&(recent, _)| recent == pid) {
            return;
        }
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back((pid, self.last_round.unwrap_or_default()));
    }

    fn watch_new_processes(&mut self, procfs: &Folder) {
        let last_field = |text: &str| text.rsplit(' ').next()?.parse::<u32>().ok();
        let Some(newest) = self.loadavg.as_ref().and_then(|file| file.parse(last_field).ok()) else { return };
        let seen = match self.newest_pid.replace(newest) {
            Some(seen) if seen == newest => return,
            Some(seen) if seen < newest => seen,
            // Pids have wrapped round.
            Some(_) => 0,
            // A job may have been started just before us.
            None => newest.saturating_sub(MAX_RECENT as u32),
        };
        let mut room = MAX_RECENT;
        procfs.list(FIRST_PROCESS_POSITION + u64::from(seen), |pid| {
            if pid > seen && pid <= newest {
                self.watch(pid);
                room -= 1;
            }
            pid < newest && room > 0
        });
    }

    fn scan_recent(&mut self, procfs: &Folder, now: Time, found: &mut impl FnMut(u32, u32)) {
        let mut spent = 0;
        for _ in 0..self.recent.len() {
            let Some((pid, first_seen)) = self.recent.pop_front() else { return };
            let steps = self.scan_process(procfs, pid, found);
            if steps.is_some() && now.since(first_seen) < RECENT_US {
                self.recent.push_back((pid, first_seen));
            }
            spent += steps.unwrap_or(1);
            if spent >= STEPS {
                return;
            }
        }
    }

    fn sweep(&mut self, procfs: &Folder, budget: usize, found: &mut impl FnMut(u32, u32)) {
        let mut spent = 0;
        self.sweep_position = procfs.list(self.sweep_position, |pid| {
            spent += self.scan_process(procfs, pid, found).unwrap_or(1);
            spent < budget
        });
    }

    /// Gives the steps that it took; `None` if the process has ended, or is another user's.
    fn scan_process(&self, procfs: &Folder, pid: u32, found: &mut impl FnMut(u32, u32)) -> Option<usize> {
        const STDERR: u32 = 2;
        let descriptors = Folder::open_in(procfs, short_path(format_args!("{pid}/fd")).as_str())?;
        let mut looks = 0;
        descriptors.list(0, |descriptor| {
            if descriptor > STDERR {
                looks += 1;
                if self.is_gpu(&descriptors, descriptor) {
                    found(pid, descriptor);
                }
            }
            looks < MAX_DESCRIPTORS
        });
        Some(STEPS_TO_LIST + looks)
    }

    /// Reads the link and does not follow it, since it may lead into a file system that hangs.
    fn is_gpu(&self, descriptors: &Folder, descriptor: u32) -> bool {
        let mut target = [0; 128];
        let name = short_path(format_args!("{descriptor}"));
        rustix::fs::readlinkat_raw(descriptors, name.as_str(), &mut target[..])
            .is_ok_and(|length| target[..length].starts_with(self.devices.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    fn round(scanner: &mut FdScanner, procfs: &Folder, now_us: i64) -> Vec<(u32, u32)> {
        let mut found = Vec::new();
        scanner.search(procfs, Time::from_us(now_us), |pid, descriptor| found.push((pid, descriptor)));
        found
    }

    #[test]
    fn a_round_does_a_fixed_amount_and_the_sweep_misses_no_process() {
        let root = tempfile::tempdir().unwrap();
        for pid in 1..=1000 {
            let folder = root.path().join(format!("{pid}/fd"));
            std::fs::create_dir_all(&folder).unwrap();
            std::os::unix::fs::symlink("/dev/dri/renderD128", folder.join("3")).unwrap();
        }
        let (mut scanner, procfs) = (FdScanner::new(root.path(), "/dev/dri/"), Folder::open(root.path()).unwrap());
        let mut all = round(&mut scanner, &procfs, 0);
        assert_eq!(all.len(), FIRST_SWEEP_STEPS.div_ceil(STEPS_TO_LIST + 1));
        assert_eq!(round(&mut scanner, &procfs, MILLISECOND), []);
        for second in 1..=5 {
            let found = round(&mut scanner, &procfs, second * SECOND);
            assert!(found.len() <= STEPS.div_ceil(STEPS_TO_LIST + 1));
            all.extend(found);
        }
        all.sort_unstable();
        assert!(all.into_iter().eq((1..=1000).map(|pid| (pid, 3))));
    }

    #[test]
    fn a_new_process_is_watched_until_it_opens_the_device() {
        let devices = tempfile::tempdir().unwrap();
        let devices = devices.path().canonicalize().unwrap();
        let procfs = Folder::open(Path::new("/proc")).unwrap();
        let mut scanner = FdScanner::new(Path::new("/proc"), devices.to_str().unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", "read _; exec 7>card; echo; read _"]).current_dir(&devices);
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

        // Other programs start processes too, so the test says which pids are new.
        std::fs::write(devices.join("loadavg"), format!("0.1 0.1 0.1 1/90 {}\n", shell.id())).unwrap();
        scanner.loadavg = Attribute::open(&devices.join("loadavg")).ok();
        scanner.newest_pid = Some(shell.id() - 1);
        scanner.watch_new_processes(&procfs);
        let mut found = Vec::new();
        scanner.scan_recent(&procfs, Time::ZERO, &mut |pid, descriptor| found.push((pid, descriptor)));
        assert_eq!(found, []);

        shell.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        BufReader::new(shell.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        scanner.scan_recent(&procfs, Time::ZERO, &mut |pid, descriptor| found.push((pid, descriptor)));
        assert_eq!(found, [(shell.id(), 7)]);

        shell.wait().unwrap();
        scanner.scan_recent(&procfs, Time::ZERO, &mut |_, _| {});
        assert!(scanner.recent.is_empty());
    }
}
