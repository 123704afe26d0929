"""The benchmark behind tests/bench/logs. It exits with 1 if a target is missed or the two disagree."""

import datetime
import json
import math
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import polars as pl

GPUS = 8
ROUNDS = 15
MIB = 1 << 20
TIMES_AS_FAST = 2
UNKNOWN = "clocks.video"
# nvidia-smi's field, its unit, gpulse's metric, and the factor between the two.
COLUMNS = [
    ("temperature.gpu", "", "temperature", 1),
    ("utilization.gpu", "%", "gpu_util", 1),
    ("utilization.memory", "%", "mem_util", 1),
    ("memory.used", "MiB", "mem_used", MIB),
    ("memory.total", "MiB", "mem_total", MIB),
    ("power.draw", "W", "power", 1),
    ("clocks.current.sm", "MHz", "sm_clock", 1),
]


def write_log(path: Path, size: int, has_units: bool, has_unknown: bool = False) -> None:
    """A synthetic log of `nvidia-smi --query-gpu ... -l 1`. With `has_unknown`, its last column has no metric."""
    rng = random.Random(1)

    def row(gpu: int) -> str:
        util = rng.choice([0, 100, rng.randrange(100)])
        power = f"{70 + 6 * util + rng.random() * 20:.2f}"
        values = [30 + util // 2, util, util // 3, rng.randrange(81559), 81559, power, rng.choice([345, 1755, 1980])]
        cells = (
            f"{value} {unit}" if unit and has_units else str(value)
            for value, (_, unit, *_) in zip(values, COLUMNS, strict=True)
        )
        return f", {gpu}, NVIDIA H100 80GB HBM3, {', '.join(cells)}\n"

    samples = [[row(gpu) for gpu in range(GPUS)] for _ in range(997)]
    moment = datetime.datetime(2026, 1, 1)
    with path.open("w") as log:
        headings = (f"{field} [{unit}]" if unit else field for field, unit, *_ in COLUMNS)
        header = f"timestamp, index, name, {', '.join(headings)}\n"
        written = log.write(header.replace(COLUMNS[-1][0], UNKNOWN) if has_unknown else header)
        while written < size:
            moment += datetime.timedelta(milliseconds=1001)
            stamp = moment.isoformat(" ", "milliseconds").replace("-", "/")
            written += log.write("".join(stamp + rest for rest in rng.choice(samples)))


def run_polars(path: Path, has_units: bool) -> tuple[float, list[dict[str, Any]]]:
    """CPU seconds, without starting Python or importing polars, and the figures. Polars is told every column's type."""
    started = time.process_time()
    schema: dict[str, Any] = {"time": pl.String, "gpu": pl.Int32, "name": pl.String}
    schema |= {metric: pl.String if unit and has_units else pl.Float64 for _, unit, metric, _ in COLUMNS}
    numbers = [
        pl.col(metric).str.strip_prefix(" ").str.strip_suffix(f" {unit}").cast(pl.Float64)
        for _, unit, metric, _ in COLUMNS
        if unit and has_units
    ]
    sums = [
        getattr(pl.col(metric), figure)().alias(f"{metric} {figure}")
        for _, _, metric, _ in COLUMNS
        for figure in ("count", "min", "mean", "max")
    ]
    energy = (pl.col("power") * pl.col("time").diff().dt.total_milliseconds()).sum() / 1000
    rows = pl.scan_csv(path, has_header=False, skip_rows=1, schema=schema)
    rows = rows.with_columns(pl.col("time").str.to_datetime("%Y/%m/%d %H:%M:%S%.3f", cache=True), *numbers)
    gpus = rows.group_by("gpu").agg(*sums, energy.alias("energy_j")).sort("gpu").collect()
    return time.process_time() - started, gpus.to_dicts()


def run_gpulse(gpulse: str, path: Path) -> tuple[float, float, list[dict[str, Any]]]:
    """CPU seconds of the whole process, its peak memory in MiB, and the figures."""

    def children_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started = children_s()
    # A child of this process would start with its peak, which polars has raised.
    command = ["/usr/bin/time", "--format=%M", gpulse, "report", "--json", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return children_s() - started, int(done.stderr.split()[-1]) / 1024, json.loads(done.stdout)["gpus"]


def agree(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> bool:
    """gpulse weights a mean by time and polars does not, which matters only at the two ends."""
    pairs = [(gpu["energy_j"], other["energy_j"]) for gpu, other in zip(ours, theirs, strict=True)]
    for gpu, other in zip(ours, theirs, strict=True):
        for _, _, metric, factor in COLUMNS:
            stats = gpu["metrics"].get(metric) or gpu["metrics"][UNKNOWN]
            pairs.append((stats["count"], other[f"{metric} count"]))
            pairs += [(stats[f], other[f"{metric} {f}"] * factor) for f in ("min", "mean", "max")]
    return all(math.isclose(one, other, rel_tol=1e-4) for one, other in pairs)


def main(gpulse: str) -> int:
    verdicts = []
    print(f"polars {pl.__version__}, {pl.thread_pool_size()} thread; median CPU time of {ROUNDS} alternating runs")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, has_units, has_unknown in [
            ("nounits", False, False),
            ("unknown", True, True),
            ("units", True, False),
        ]:
            write_log(path, 60_000_000, has_units, has_unknown)
            runs = [(run_gpulse(gpulse, path), run_polars(path, has_units)) for _ in range(ROUNDS)]
            ours, theirs = zip(*runs, strict=True)
            seconds, polars_s = (statistics.median(run[0] for run in side) for side in (ours, theirs))
            mib = max(run[1] for run in ours)
            is_same = agree(ours[0][2], theirs[0][1])
            print(
                f" 60 MB, {name:7}: gpulse {seconds:.3f} s, {60 / seconds:.0f} MB/s, "
                f"{mib:.1f} MiB; polars {polars_s:.3f} s; {polars_s / seconds:.2f} times as fast; "
                f"figures {'agree' if is_same else 'DIFFER'}"
            )
            verdicts += [is_same, polars_s >= TIMES_AS_FAST * seconds, mib < 32]

        large = Path(folder, "large.csv")
        write_log(large, 600_000_000, True)
        # Ten small runs take as long as a large one, so both see the same noise.
        pairs = [(run_gpulse(gpulse, large), sum(run_gpulse(gpulse, path)[0] for _ in range(10))) for _ in range(5)]
        large_mib = max(run[1] for run, _ in pairs)
        per_byte = statistics.median(run[0] / small_s for run, small_s in pairs)
        print(f"600 MB, units  : {per_byte:.2f} times the time per byte of 60 MB, {large_mib:.1f} MiB")
        verdicts += [per_byte < 1.2, large_mib < mib + 2]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
