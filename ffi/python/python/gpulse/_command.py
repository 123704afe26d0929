"""How to start the `gpulse` command of this very package."""

import os
import sys


def command_line() -> list[str]:
    """It skips `site`, which in a large environment takes more time and memory than the command itself."""
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    program = f"import sys; sys.path[0] = {folder!r}; from gpulse.__main__ import main; main()"
    return [sys.executable, "-S", "-c", program]
