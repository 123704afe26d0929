//! Opens a page in the user's browser.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

const LOOKS: u32 = 20;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Tries `$BROWSER`, then the desktop's opener, then WSL's. Says whether one of them took the page.
pub(super) fn open(page: &Path) -> bool {
    let Ok(page) = std::path::absolute(page) else { return false };
    let mut programs = std::env::var_os("BROWSER").into_iter().chain(["xdg-open", "wslview"].map(OsString::from));
    programs.any(|program| starts(Command::new(program).arg(&page)))
}

/// An opener ends at once, and a browser goes on, so only a failure within the first second counts as one.
fn starts(command: &mut Command) -> bool {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let Ok(mut child) = command.spawn() else { return false };
    for _ in 0..LOOKS {
        if let Ok(Some(status)) = child.try_wait() {
            return status.success();
        }
        std::thread::sleep(LOOK_EVERY);
    }
    true
}
