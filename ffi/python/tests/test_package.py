"""The wheel's metadata, and the command that it installs."""

import re
import sys

import gpulse
from conftest import COMMAND, ROOT


def test_the_two_project_files_describe_one_package():
    def shared(path):
        return re.search(r"\[build-system\].*module-name.*?\n", (ROOT / path).read_text(), re.DOTALL)[0]

    assert shared("pyproject.toml") == shared("ffi/python/pyproject.toml")


def test_the_command_and_the_module_are_of_one_version(machine):
    for command in ([COMMAND], [sys.executable, "-m", "gpulse"]):
        assert machine.call(*command, "--version").stdout == f"gpulse {gpulse.__version__}\n"


def test_the_command_keeps_its_exit_statuses(machine):
    assert "Usage: gpulse" in machine.call(COMMAND, "nonsense", status=2).stderr
    machine.call(COMMAND, "report", "missing", status=1)
    machine.call(COMMAND, "run", "--", "sh", "-c", "exit 7", status=7)


def test_a_job_inherits_nothing_from_python(machine):
    probe = ["sh", "-c", "grep SigIgn /proc/self/status; env | grep -v GPULSE_MARKS | sort"]
    assert machine.call(COMMAND, "run", "--", *probe).stdout == machine.call(*probe).stdout


def test_importing_loads_nothing_heavy(machine):
    program = "import sys; before = set(sys.modules); import gpulse; print(*sorted(set(sys.modules) - before))"
    assert machine.call(sys.executable, "-c", program).stdout == "gpulse gpulse._native gpulse._phase\n"
