//! A pseudo-terminal with a program in it, and an emulator that shows what its user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZero;
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::{Sandbox, eventually};

/// A program on a terminal of its own. It is killed if the test ends first.
pub struct Terminal {
    keyboard: File,
    /// The program's end, which is kept so that its modes can be read after it has exited.
    device: OwnedFd,
    emulator: vt100::Parser,
    child: Child,
}

impl Terminal {
    /// Starts a command line, which is split at spaces and may begin with `NAME=value` words.
    pub fn start(sandbox: &Sandbox, columns: u16, rows: u16, line: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = openpt(flags).expect("there is a pseudo-terminal");
        unlockpt(&keyboard).expect("it is unlocked");
        let device = ioctl_tiocgptpeer(&keyboard, flags).expect("its other end opens");
        fcntl_setfl(&keyboard, OFlags::NONBLOCK).expect("the flag is set");
        tcsetwinsize(&keyboard, window(columns, rows)).expect("the size is set");

        let stream = || device.try_clone().expect("the descriptor is copied");
        let mut command = sandbox.command("setsid");
        command.args(["--ctty", "env", "--default-signal", "TERM=xterm", "LANG=C.UTF-8"]).args(line.split(' '));
        let child = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().expect("the command starts");
        Self {
            keyboard: keyboard.into(),
            device,
            emulator: vt100::Parser::new(non_zero(rows), non_zero(columns), 0),
            child,
        }
    }

    /// Types.
    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("the keys are sent");
    }

    /// Changes the size of the window.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.screen();
        self.emulator.screen_mut().set_size(non_zero(rows), non_zero(columns));
        tcsetwinsize(&self.keyboard, window(columns, rows)).expect("the size is set");
    }

    /// Sends the program a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the signal is sent");
    }

    /// The screen, with all that has been written so far.
    pub fn screen(&mut self) -> &vt100::Screen {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = self.keyboard.read(&mut bytes) {
            self.emulator.process(&bytes[..length]);
        }
        self.emulator.screen()
    }

    /// The screen's lines.
    pub fn text(&mut self) -> String {
        self.screen().rows(0, u16::MAX).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// The screen's lines, once they are as wanted or it has become plain that they never will be.
    pub fn settle(&mut self, is_wanted: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            let text = self.text();
            if is_wanted(&text) || Instant::now() > deadline {
                return text;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until the screen has each of `parts`, and returns its lines.
    #[track_caller]
    pub fn wait_for(&mut self, parts: &[&str]) -> String {
        let has_all = |text: &str| parts.iter().all(|part| text.contains(part));
        let text = self.settle(has_all);
        assert!(has_all(&text), "gave up waiting for {parts:?} in\n{text}");
        text
    }

    /// Whether it is as a shell would want it: the usual screen, a cursor, echo and whole lines.
    pub fn is_restored(&mut self) -> bool {
        let modes = tcgetattr(&self.device).expect("the modes are read").local_modes;
        let screen = self.screen();
        modes.contains(LocalModes::ECHO | LocalModes::ICANON) && !screen.alternate_screen() && !screen.hide_cursor()
    }

    /// Waits for the program's end.
    pub fn finish(&mut self) -> ExitStatus {
        eventually("it has ended", || {
            self.screen();
            self.child.try_wait().expect("it can be waited for")
        })
    }
}

fn non_zero(size: u16) -> NonZero<u16> {
    NonZero::new(size).expect("a terminal has some size")
}

fn window(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

impl std::fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.emulator.screen().contents())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
