"""The `gpulse` command."""

import os
import sys

from gpulse import _native
from gpulse._command import command_line


def main() -> None:
    """Runs the command, and exits without the cost of shutting Python down."""
    _restore_locale()
    os._exit(_native.main(["gpulse", *sys.argv[1:]], command_line()))


def _restore_locale() -> None:
    """In the C locale Python sets LC_CTYPE for itself, and a job must not inherit that."""
    try:
        with open("/proc/self/environ", "rb") as file:
            original = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    except OSError:
        return
    if b"LC_CTYPE" in original:
        os.environb[b"LC_CTYPE"] = original[b"LC_CTYPE"]
    else:
        os.environb.pop(b"LC_CTYPE", None)


if __name__ == "__main__":
    main()
