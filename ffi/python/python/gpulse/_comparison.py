"""Separate runs side by side."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gpulse._child import Path, existing_paths, run

if TYPE_CHECKING:
    import pandas
    import polars

_COLUMNS = ["name", "file", "wall_s", "energy_j", "mean_w", "gpu_util", "peak_mem_used"]
_CHANGES = ["wall", "energy", "power", "gpu_util", "peak_mem"]


class Comparison:
    """What `gpulse.compare` gives. Printing it gives the tables of `gpulse compare`."""

    runs: list[dict[str, Any]]
    """Each run with its phases, as in `gpulse compare --json`."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self.runs = json.loads(run("compare", "--json", *paths, warns=True))["runs"]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each run, with the change of each figure from the first run, in percent."""
        import pandas

        return pandas.DataFrame(self._rows())

    def to_polars(self) -> polars.DataFrame:
        """The same table as `to_pandas` gives."""
        import polars

        return polars.DataFrame(self._rows(), infer_schema_length=None)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"

    @cached_property
    def _text(self) -> str:
        return run("compare", *self._paths).decode(errors="replace").rstrip()

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {name: row[name] for name in _COLUMNS}
            | {f"{name}_change": (row["change"] or {}).get(name, {}).get("percent") for name in _CHANGES}
            for row in self.runs
        ]


def compare(paths: Path | Iterable[Path], *more: Path) -> Comparison:
    """Compares 2 to 200 runs, with a recording or a log for each. The first is the baseline."""
    return Comparison(existing_paths(paths, *more))
