"""Reads files with the command, in a child process: the results are its own, and Ctrl-C stops a long read."""

import os
import subprocess
import warnings
from collections.abc import Iterable

from gpulse._command import command_line
from gpulse._native import Error

Path = str | os.PathLike[str]


def run(*arguments: str, warns: bool = False) -> bytes:
    """What the command prints. Its error is raised. If `warns`, its warnings go to the code that called gpulse."""
    done = subprocess.run([*command_line(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    complaints = done.stderr.decode(errors="replace")
    # The status alone will not do: a program that ignores SIGCHLD always sees 0.
    if done.returncode != 0 or "gpulse: error: " in complaints:
        raise Error(complaints.rpartition("error: ")[2].strip() or f"gpulse ended with status {done.returncode}")
    for complaint in complaints.split("gpulse: warning: ")[1:] if warns else ():
        warnings.warn(complaint.strip(), stacklevel=4)
    return done.stdout


def existing_paths(paths: Path | Iterable[Path], *more: Path) -> list[str]:
    """The absolute paths of files that can be opened. They stay right if the working directory changes."""
    listed = [paths, *more] if isinstance(paths, str | bytes | os.PathLike) else [*paths, *more]
    if not listed:
        raise ValueError("the list of files is empty")
    for path in listed:
        open(path, "rb").close()
    return [os.path.abspath(path) for path in listed]
