"""Recordings and logs, as summaries and tables.

The reading is the command's own, run in a child process: the results are the same, and Ctrl-C stops a long one.
"""

from __future__ import annotations

import csv
import io
import json
import os
import subprocess
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from gpulse._command import command_line
from gpulse._native import Error

if TYPE_CHECKING:
    import pandas
    import polars

Table = Literal["samples", "phases", "occurrences"]
Path = str | os.PathLike[str]

_FORMATS = {"samples": "csv", "occurrences": "phases"}
_PHASE_COLUMNS = ["name", "count", "seconds", "energy_j", "energy_error_j"]
_TEXT_COLUMNS = {"name", "command", "method"}
_INTEGER_COLUMNS = {"time_us", "start_us", "end_us", "gpu", "pid", "count", "items", "depth"}
# Each of these gets a column of dates beside it.
_TIME_COLUMNS = {"time_us": "time", "start_us": "start", "end_us": "end"}


class Recording:
    """A recording or a log, from `gpulse.read` or a `Monitor`. Printing it gives the report."""

    summary: dict[str, Any]
    """What `gpulse report --json` gives."""

    def __init__(self, arguments: list[str], keep: object = None) -> None:
        self._arguments = arguments
        # A temporary file lasts as long as this does.
        self._keep = keep
        output, complaints = self._run("report", "--json")
        for complaint in complaints.split("gpulse: warning: ")[1:]:
            warnings.warn(complaint.strip(), stacklevel=3)
        self.summary = json.loads(output)

    @property
    def phases(self) -> dict[str, dict[str, Any]]:
        """The summary's phases, by name."""
        return {row["name"]: row for row in self.summary["phases"]}

    def to_pandas(self, table: Table = "samples") -> pandas.DataFrame:
        """A row for each instant of each GPU and process, for each phase name, or for each occurrence of a phase."""
        import pandas

        if table == "phases":
            return pandas.DataFrame(self.summary["phases"] or {name: [] for name in _PHASE_COLUMNS})
        data, names = self._export(table)
        types = {name: "Int64" for name in names if name in _INTEGER_COLUMNS}
        types |= {name: "string" for name in names if name in _TEXT_COLUMNS}
        frame = pandas.read_csv(data, dtype=types, keep_default_na=False, na_values=[""], low_memory=False)
        for name in _TEXT_COLUMNS.intersection(names):
            frame[name] = frame[name].str.removeprefix("'")
        for index, name in enumerate(name for name in names if name in _TIME_COLUMNS):
            frame.insert(index, _TIME_COLUMNS[name], pandas.to_datetime(frame[name], unit="us", utc=True))
        return frame

    def to_polars(self, table: Table = "samples") -> polars.DataFrame:
        """The same tables as `to_pandas` gives."""
        import polars

        if table == "phases":
            rows = self.summary["phases"]
            return polars.DataFrame(rows, schema=None if rows else _PHASE_COLUMNS, infer_schema_length=None)
        data, names = self._export(table)
        types: dict[str, Any] = {name: polars.Int64 for name in names if name in _INTEGER_COLUMNS}
        types |= {name: polars.String for name in names if name in _TEXT_COLUMNS}
        frame = polars.read_csv(data, schema_overrides=types, infer_schema_length=None)
        texts = [polars.col(name).str.strip_prefix("'") for name in _TEXT_COLUMNS.intersection(names)]
        dates = [
            polars.col(name).cast(polars.Datetime("us", "UTC")).alias(_TIME_COLUMNS[name])
            for name in names
            if name in _TIME_COLUMNS
        ]
        return frame.with_columns(texts).select(*dates, polars.all())

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return self._run("report")[0].decode(errors="replace").rstrip()

    def _export(self, table: Table) -> tuple[io.BytesIO, list[str]]:
        """A table as CSV, and its columns. There, a `'` guards text that a spreadsheet would take for a formula."""
        if table not in _FORMATS:
            raise ValueError(f"there is no table {table!r}; there are 'samples', 'phases' and 'occurrences'")
        data = self._run("export", "--format", _FORMATS[table])[0]
        return io.BytesIO(data), next(csv.reader([io.BytesIO(data).readline().decode()]))

    def _run(self, *words: str) -> tuple[bytes, str]:
        command = [*command_line(), *words, *self._arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        complaints = done.stderr.decode(errors="replace")
        # The status alone will not do: a program that ignores SIGCHLD always sees 0.
        if done.returncode != 0 or "gpulse: error: " in complaints:
            raise Error(complaints.rpartition("error: ")[2].strip() or f"gpulse ended with status {done.returncode}")
        return done.stdout, complaints


def read(
    path: Path,
    *more: Path,
    phases: Path | None = None,
    columns: list[str] | None = None,
    row_period: float | None = None,
) -> Recording:
    """Reads recordings, `nvidia-smi` logs or gpulse's CSV, gzipped or not. The format is told from the content.

    phases: a CSV of `name,start_us,end_us` to apply as marks.
    columns: the names of the columns of a log that has no header.
    row_period: the seconds between the samples of a log that has no times.

    Raises `OSError` if a file cannot be opened, and `gpulse.Error` if it cannot be understood. What is readable in
    part gives a warning.
    """
    arguments = []
    if phases is not None:
        arguments.append(f"--phases={_existing(phases)}")
    if columns is not None:
        arguments.append(f"--columns={columns if isinstance(columns, str) else ','.join(columns)}")
    if row_period is not None:
        arguments.append(f"--row-period={row_period:f}s")
    return Recording([*arguments, *map(_existing, (path, *more))])


def _existing(path: Path) -> str:
    """The absolute path of a file that can be opened; it is read again for each table."""
    with open(path, "rb"):
        return os.path.abspath(path)
