"""Recordings and logs, as summaries and tables."""

from __future__ import annotations

import csv
import html
import io
import json
import os
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from gpulse._child import Path, existing_paths, run

if TYPE_CHECKING:
    import pandas
    import polars

Table = Literal["samples", "phases", "occurrences"]
Duration = str | float | timedelta
Instant = Duration | datetime

_FORMATS = {"samples": "csv", "occurrences": "phases"}
_PHASE_COLUMNS = ["name", "count", "seconds", "energy_j", "energy_error_j"]
_TEXT_COLUMNS = {"name", "command", "method", "host", "user", "label", "job_id", "container"}
_INTEGER_COLUMNS = {"time_us", "start_us", "end_us", "gpu", "pid", "count", "items", "depth"}
# Each of these gets a column of dates beside it.
_TIME_COLUMNS = {"time_us": "time", "start_us": "start", "end_us": "end"}
# A notebook keeps the viewer's page, which holds the files whole.
_MAX_SHOWN_BYTES = 4_000_000


class Recording:
    """A recording or a log, from `gpulse.read` or a `Monitor`. Printing it gives the report."""

    summary: dict[str, Any]
    """What `gpulse report --json` gives."""

    def __init__(self, paths: list[str], options: Iterable[str] = (), keep: object = None) -> None:
        self._paths = paths
        self._arguments = [*options, *paths]
        # A temporary file lasts as long as this does.
        self._keep = keep
        self.summary = json.loads(run("report", "--json", *self._arguments, warns=True))

    @property
    def phases(self) -> dict[str, dict[str, Any]]:
        """The summary's phases, by name."""
        return {row["name"]: row for row in self.summary["phases"]}

    def to_pandas(self, table: Table = "samples", *, every: Duration | None = None) -> pandas.DataFrame:
        """A row for each instant of each GPU and process, for each phase name, or for each occurrence of a phase.

        every: puts the samples on one grid, such as `"1s"`. Each value is then a mean over the step that starts at its
        row's time, and `step_energy_j` adds up to the report's energy.
        """
        import pandas

        _check(table, every)
        if table == "phases":
            return pandas.DataFrame(self.summary["phases"] or {name: [] for name in _PHASE_COLUMNS})
        data, names = self._export(table, every)
        types = {name: "Int64" for name in names if name in _INTEGER_COLUMNS}
        types |= {name: "string" for name in names if name in _TEXT_COLUMNS}
        frame = pandas.read_csv(data, dtype=types, keep_default_na=False, na_values=[""], low_memory=False)
        for name in _TEXT_COLUMNS.intersection(names):
            frame[name] = frame[name].str.removeprefix("'")
        for index, name in enumerate(name for name in names if name in _TIME_COLUMNS):
            frame.insert(index, _TIME_COLUMNS[name], pandas.to_datetime(frame[name], unit="us", utc=True))
        return frame

    def to_polars(self, table: Table = "samples", *, every: Duration | None = None) -> polars.DataFrame:
        """The same tables as `to_pandas` gives."""
        import polars

        _check(table, every)
        if table == "phases":
            rows = self.summary["phases"]
            return polars.DataFrame(rows, schema=None if rows else _PHASE_COLUMNS, infer_schema_length=None)
        data, names = self._export(table, every)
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

    def _repr_html_(self) -> str:
        """For a notebook: the report, and under it the viewer's charts."""
        report = f"<pre>{html.escape(self._text)}</pre>"
        if sum(map(os.path.getsize, self._paths)) > _MAX_SHOWN_BYTES:
            return f"{report}<p>It is too large to keep in a notebook. <code>gpulse view</code> draws it.</p>"
        page = html.escape(run("view", "-o", "-", *self._arguments).decode())
        frame = 'title="gpulse viewer" sandbox="allow-scripts allow-downloads" style="width:100%;height:40em;border:0"'
        return f'{report}<iframe {frame} srcdoc="{page}"></iframe>'

    @cached_property
    def _text(self) -> str:
        return run("report", *self._arguments).decode(errors="replace").rstrip()

    def _export(self, table: Table, every: Duration | None) -> tuple[io.BytesIO, list[str]]:
        """A table as CSV, and its columns. There, a `'` guards text that a spreadsheet would take for a formula."""
        grid = [] if every is None else [f"--every={_time_text(every)}"]
        data = run("export", "--format", _FORMATS[table], *grid, *self._arguments)
        return io.BytesIO(data), next(csv.reader([io.BytesIO(data).readline().decode()]))


def read(
    path: Path | Iterable[Path],
    *more: Path,
    start: Instant | None = None,
    end: Instant | None = None,
    phases: Path | None = None,
    columns: list[str] | None = None,
    row_period: float | None = None,
) -> Recording:
    """Reads recordings, `nvidia-smi` logs or gpulse's CSV, gzipped or not. The format is told from the content.

    path: a file, or a list of files that are read as one job.
    start, end: only this window. Each is seconds from the start, a `datetime`, or text as for `--from`.
    phases: a CSV of `name,start_us,end_us` to apply as marks.
    columns: the names of the columns of a log that has no header.
    row_period: the seconds between the samples of a log that has no times.

    Raises `OSError` if a file cannot be opened, and `gpulse.Error` if it cannot be understood. What is readable in
    part gives a warning.
    """
    arguments = []
    if start is not None:
        arguments.append(f"--from={_time_text(start)}")
    if end is not None:
        arguments.append(f"--to={_time_text(end)}")
    if phases is not None:
        arguments.append(f"--phases={existing_paths(phases)[0]}")
    if columns is not None:
        arguments.append(f"--columns={columns if isinstance(columns, str) else ','.join(columns)}")
    if row_period is not None:
        arguments.append(f"--row-period={_time_text(row_period)}")
    return Recording(existing_paths(path, *more), arguments)


def _check(table: Table, every: Duration | None) -> None:
    if table != "phases" and table not in _FORMATS:
        raise ValueError(f"there is no table {table!r}; there are 'samples', 'phases' and 'occurrences'")
    if table != "samples" and every is not None:
        raise ValueError("only the table 'samples' can be resampled")


def _time_text(time: Instant) -> str:
    """A duration or an instant, as the command takes it."""
    if isinstance(time, datetime):
        return time.isoformat()
    if isinstance(time, timedelta):
        time = time.total_seconds()
    return time if isinstance(time, str) else f"{time:f}s"
