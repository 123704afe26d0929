"""Prints every query of a Grafana dashboard, one a line, as Grafana would send it with "All" chosen."""

import json
import re
import sys
from pathlib import Path
from string import Template
from typing import Any

BUILT_IN = {"__range": "1h", "__rate_interval": "10s"}


def label_values(query: str) -> str:
    """PromQL that finds something only if Grafana's `label_values(SERIES, LABEL)` does."""
    match = re.fullmatch(r"label_values\((.+), (\w+)\)", query)
    if not match:
        sys.exit(f"error: cannot read the variable's query {query}")
    series, label = match.groups()
    return f"{series} unless on ({label}) vector(1)"


def queries(dashboard: dict[str, Any]) -> list[str]:
    variables = [variable for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    values = BUILT_IN | {variable["name"]: variable["allValue"] for variable in variables}
    texts = [label_values(variable["query"]) for variable in variables]
    texts += [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    return [Template(text).substitute(values) for text in texts]


if __name__ == "__main__":
    print("\n".join(queries(json.loads(Path(sys.argv[1]).read_text()))))
