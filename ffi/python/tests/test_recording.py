"""`gpulse.read`, and the tables that it gives."""

import csv
import gzip
import json
import subprocess
from datetime import datetime, timedelta, timezone
from xml.etree import ElementTree

import gpulse
import pytest
from conftest import BUILT, ROOT

TRACE = ROOT / "tests/fixtures/power/h100-loop-20ms"
LOG = """timestamp, index, power.draw [W], utilization.gpu [%]
2026/01/02 03:04:05.000, 0, 100.50 W, 10 %
2026/01/02 03:04:06.000, 0, 200.00 W, [N/A]
"""


@pytest.fixture(scope="module")
def trace():
    return gpulse.read(TRACE / "power.csv", phases=TRACE / "phases.csv")


def test_both_libraries_get_the_same_tables(trace):
    for table, column in [("samples", "power"), ("phases", "energy_j"), ("occurrences", "end_us")]:
        pandas, polars = trace.to_pandas(table), trace.to_polars(table)
        assert list(pandas.columns) == polars.columns
        assert pandas[column].tolist() == pytest.approx(polars[column].to_list(), rel=1e-15)


def test_the_tables_hold_the_input(trace):
    with (TRACE / "power.csv").open() as file:
        assert trace.to_polars()["time_us"].to_list() == [int(row["time_us"]) for row in csv.DictReader(file)]
    assert len(trace.to_pandas("occurrences")) == len((TRACE / "phases.csv").read_text().splitlines()) - 1
    assert trace.phases["large"]["energy_j"] > trace.phases["idle"]["energy_j"] > 0
    assert "large" in str(trace)


def test_a_gzipped_log_has_dates_and_absent_values(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    (tmp_path / "-log.gz").write_bytes(gzip.compress(LOG.encode()))
    monkeypatch.chdir(tmp_path)
    log = gpulse.read("-log.gz")
    monkeypatch.chdir("/")
    pandas, polars = log.to_pandas(), log.to_polars()
    assert pandas["time"][0].isoformat() == polars["time"][0].isoformat() == "2026-01-02T03:04:05+00:00"
    assert polars.select("power", "gpu_util").rows() == [(100.5, 10), (200.0, None)]
    assert pandas["gpu_util"].isna().tolist() == [False, True]
    for table in ("phases", "occurrences"):
        assert len(log.to_pandas(table)["energy_j"]) == len(log.to_polars(table)["energy_j"]) == 0


@pytest.mark.filterwarnings("ignore:.*tells GPUs apart")
def test_a_log_with_no_header_or_times_takes_them_as_arguments(tmp_path):
    (tmp_path / "log").write_text("100\n100\n100\n")
    log = gpulse.read(tmp_path / "log", columns=["power.draw"], row_period=0.5)
    assert log.summary["gpus"][0]["energy_j"] == pytest.approx(100)
    assert gpulse.read(tmp_path / "log", columns=["power.draw"]).to_pandas()["time"].isna().all()


def test_awkward_names_stay_text(machine):
    names = ["007", "NA", "=1+1", "'quoted", 'a,"b"', "é"]
    recording = machine.record(f"""
        import time
        for name in {names}:
            with gpulse.phase(name):
                time.sleep(0.001)
    """)
    assert recording.to_pandas("occurrences")["name"].tolist() == names
    assert recording.to_polars("occurrences")["name"].to_list() == names


def test_bad_input_is_explained(tmp_path, trace):
    with pytest.raises(FileNotFoundError):
        gpulse.read(tmp_path / "missing")
    (tmp_path / "empty").touch()
    with pytest.raises(gpulse.Error, match="is empty"):
        gpulse.read(tmp_path / "empty")
    (tmp_path / "cut").write_text(LOG + "nonsense\n")
    with pytest.warns(UserWarning, match="skipped"):
        assert gpulse.read(tmp_path / "cut").summary["skipped"] == 1
    with pytest.raises(ValueError, match="no table 'marks'"):
        trace.to_polars("marks")


def steady_log(path, seconds):
    rows = [f"2026/01/02 03:04:{second:02}.000, 0, GPU-1, 100.00 W\n" for second in seconds]
    path.write_text("timestamp, index, uuid, power.draw [W]\n" + "".join(rows))
    return path


def test_a_list_of_files_is_one_job(tmp_path):
    paths = [steady_log(tmp_path / "a", range(11)), steady_log(tmp_path / "b", range(10, 31))]
    for log in (gpulse.read(paths), gpulse.read(*paths), gpulse.read(tmp_path.glob("[ab]"))):
        assert [gpu["energy_j"] for gpu in log.summary["gpus"]] == [pytest.approx(3000)]
    with pytest.raises(ValueError, match="empty"):
        gpulse.read([])


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (10, 12.5),
        ("10s", timedelta(seconds=12.5)),
        (datetime(2026, 1, 2, 3, 4, 10), datetime(2026, 1, 2, 5, 4, 12, 500_000, timezone(timedelta(hours=2)))),
    ],
)
def test_a_window_cuts_the_summary_and_the_tables(tmp_path, monkeypatch, start, end):
    monkeypatch.setenv("TZ", "UTC")
    log = gpulse.read(steady_log(tmp_path / "log", range(31)), start=start, end=end)
    assert log.summary["gpus"][0]["energy_j"] == pytest.approx(250)
    assert set(log.to_pandas()["time"].dt.second) == {10, 11, 12}


def test_a_notebook_gets_the_report_and_the_viewer_with_names_as_text(machine):
    shown = machine.record("with gpulse.phase('<b>\"bold'): pass")._repr_html_()
    report, frame = ElementTree.fromstring(f"<div>{shown}</div>")
    assert '<b>"bold' in report.text
    assert frame.get("srcdoc").lower().startswith("<!doctype html>")
    assert "allow-same-origin" not in frame.get("sandbox")


def test_a_large_file_stays_out_of_a_notebook(tmp_path):
    rows = "".join(f"{1_798_000_000_000_000 + second * 1_000_000},0,100\n" for second in range(200_000))
    (tmp_path / "log").write_text("time_us,gpu,power\n" + rows)
    assert len(gpulse.read(tmp_path / "log")._repr_html_()) < 10_000


def test_a_grid_has_every_metric_in_one_row_and_keeps_the_energy():
    demo = gpulse.read(ROOT / "host/assets/demo.gpulse")
    for frame in (demo.to_pandas(every="1s"), demo.to_polars(every=timedelta(seconds=1))):
        assert frame["step_energy_j"].sum() == pytest.approx(demo.summary["energy_j"], abs=0.05)
    rows = demo.to_polars(every=1).drop_nulls(["gpu_util", "power"])
    assert len(rows) >= demo.summary["duration_s"] - 2
    assert set(rows["time_us"].diff().drop_nulls()) == {1_000_000}
    with pytest.raises(ValueError, match="only the table 'samples'"):
        demo.to_pandas("phases", every="1s")


@pytest.mark.parametrize("seed", range(4))
def test_the_windows_and_the_grid_of_a_random_job_add_up_to_its_truth(tmp_path, seed):
    truth = json.loads(subprocess.check_output([BUILT / "gpulse-scenarios", str(seed), tmp_path / "job"]))
    whole = gpulse.read(tmp_path / "job")
    for gpu, known_j, tolerance_j in zip(whole.summary["gpus"], truth["known_j"], truth["tolerance_j"], strict=True):
        assert gpu["energy_j"] == pytest.approx(known_j, abs=tolerance_j)
    epoch = datetime.fromtimestamp(0, timezone.utc)
    windows = [[epoch + timedelta(microseconds=us) for us in window] for window in truth["windows_us"]]
    parts = [gpulse.read(tmp_path / "job", start=start, end=end).summary["energy_j"] or 0 for start, end in windows]
    assert sum(parts) == pytest.approx(whole.summary["energy_j"], abs=0.05)
    assert whole.to_polars(every="2s")["step_energy_j"].sum() == pytest.approx(whole.summary["energy_j"], abs=0.1)


def test_runs_are_compared_with_the_first(tmp_path):
    comparison = gpulse.compare([steady_log(tmp_path / "a", range(11)), steady_log(tmp_path / "<b>", range(13))])
    for frame in (comparison.to_pandas(), comparison.to_polars()):
        assert list(frame["energy_j"]) == [1000, 1200]
        assert frame["energy_change"][1] == 20
    assert "+20%" in str(comparison)
    assert "<b>" in ElementTree.fromstring(comparison._repr_html_()).text
    with pytest.raises(gpulse.Error, match="two runs"):
        gpulse.compare([tmp_path / "a"])
