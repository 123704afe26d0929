"""Runs small programs against the installed wheel, on the fake NVML and the fake PyTorch."""

import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import gpulse
import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
COMMAND = str(Path(sysconfig.get_path("scripts")) / "gpulse")


class Machine:
    """A folder in which commands run with two fake GPUs, of 300 W and 100 W."""

    def __init__(self, folder):
        self.folder = folder
        library = BUILT / "libgpulse_fake_nvml.so"
        (folder / "libnvidia-ml.so.1").symlink_to(library.resolve(strict=True))
        self.environment = {
            "PATH": f"{Path(COMMAND).parent}:{os.defpath}",
            "LD_LIBRARY_PATH": str(folder),
            "PYTHONPATH": str(HERE / "fake_torch"),
            "FAKE_NVML": "gpus=2; gpu=0 power=300 util=90; gpu=1 power=100",
            "GPULSE_SYSFS": str(folder),
        }

    def call(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr or status != 0, done.stderr
        return done

    def python(self, program, *before, status=0):
        (self.folder / "program.py").write_text("import gpulse\n" + textwrap.dedent(program))
        return self.call(*before, sys.executable, "program.py", status=status)

    def record(self, program, status=0):
        """Runs a program under `gpulse run`. What it printed is kept in `self.printed`."""
        self.printed = self.python(program, COMMAND, "run", "-o", "run.gpulse", "--", status=status).stdout
        return gpulse.read(self.folder / "run.gpulse")

    def counts(self, program, status=0):
        return counts(self.record(program, status))


def counts(recording):
    return {name: row["count"] for name, row in recording.phases.items() if name != "(unmarked)"}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
