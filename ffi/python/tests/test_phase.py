"""`gpulse.phase` on the host's clock."""

import asyncio
import copy
import inspect
import pickle

import gpulse
import pytest


def test_outside_a_recording_a_phase_is_transparent():
    @gpulse.phase("double", gpu=7, sync=lambda: pytest.fail("it waited with nothing to record"))
    def double(number):
        """Twice as much."""
        return 2 * number

    assert (double(4), double.__name__, double.__doc__) == (8, "double", "Twice as much.")
    with pytest.raises(KeyError), gpulse.phase("failing"):
        raise KeyError


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: gpulse.phase(""), ValueError, "needs a name"),
        (lambda: gpulse.phase(print), TypeError, "str"),
        (lambda: gpulse.phase("a", items=-1), ValueError, "0 or more"),
        (lambda: gpulse.phase("a", gpu="left"), ValueError, "names no GPU"),
        (lambda: gpulse.phase("a", sync="yes"), TypeError, "a function that waits"),
        (lambda: gpulse.phase("a").end(), RuntimeError, "has not begun"),
        (lambda: gpulse.phase("a")(3), TypeError, "decorate a function"),
    ],
)
def test_misuse_is_explained(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_a_phase_can_be_copied_and_pickled():
    phase = gpulse.phase("a", items=3, gpu=1, events=False)
    for twin in (copy.deepcopy(phase), pickle.loads(pickle.dumps(phase))):
        assert twin.__getnewargs_ex__() == (("a",), {"items": 3, "gpu": "1", "events": False})


def test_a_decorated_async_generator_takes_what_is_sent_and_thrown():
    @gpulse.phase("echo")
    async def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"

    async def talk():
        stream = echo()
        return [
            await stream.asend(None),
            await stream.asend(5),
            await stream.athrow(KeyError()),
            [x async for x in stream],
        ]

    assert inspect.isasyncgenfunction(echo)
    assert asyncio.run(talk()) == ["ready", 5, "caught", []]


def test_a_decorated_phase_lasts_as_long_as_the_work(machine):
    phases = machine.record("""
        import asyncio, time

        @gpulse.phase("plain")
        def plain(depth):
            time.sleep(0.05) if depth == 0 else plain(depth - 1)

        @gpulse.phase("generator")
        def generator():
            yield time.sleep(0.05)

        @gpulse.phase("stream")
        async def stream():
            yield await asyncio.sleep(0.05)

        @gpulse.phase("request", items=2)
        async def request():
            await asyncio.sleep(0.05)

        async def serve():
            await asyncio.gather(*(request() for _ in range(64)))
            [_ async for _ in stream()]

        plain(2), list(generator()), asyncio.run(serve())
    """).phases
    for name, count in {"plain": 3, "generator": 1, "stream": 1, "request": 64}.items():
        assert phases[name]["count"] == count
        assert phases[name]["seconds"] >= 0.049
    assert phases["request"]["items"] == 128


def test_items_belong_to_one_occurrence(machine):
    recording = machine.record("""
        phase = gpulse.phase("generate", items=1)
        for tokens in (10, 20):
            with phase as entered:
                entered.add_items(tokens)
    """)
    assert recording.to_polars("occurrences")["items"].to_list() == [11, 21]


def test_a_tie_counts_within_the_visible_devices(machine):
    machine.environment["CUDA_VISIBLE_DEVICES"] = "1,0"
    phases = machine.record("""
        import time, warnings
        for name, gpu in [("ordinal", 0), ("device", "cuda:1"), ("uuid", "GPU-00000001")]:
            with gpulse.phase(name, gpu=gpu):
                time.sleep(0.2)
        with warnings.catch_warnings(record=True) as caught, gpulse.phase("hidden", gpu=2):
            print(caught[0].message)
    """).phases
    watts = [phases[name]["energy_j"] / phases[name]["seconds"] for name in ("ordinal", "device", "uuid")]
    assert watts == pytest.approx([100, 300, 100], rel=0.02)
    assert "no CUDA device 2" in machine.printed
    assert phases["hidden"]["count"] == 1


def test_sync_waits_at_both_ends(machine):
    machine.record("""
        with gpulse.phase("a", sync=lambda: print("wait")):
            print("work")
        with gpulse.phase("b", sync=True):
            print("no CUDA")
    """)
    assert machine.printed.split("\n") == ["wait", "work", "wait", "no CUDA", ""]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_and_their_threads_are_recorded(machine, method):
    assert machine.counts(f"""
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor

        def load(_):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(gpulse.phase("load")(abs), range(100)))

        if __name__ == "__main__":
            with gpulse.phase("epoch"), multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(load, range(6))
    """) == {"epoch": 1, "load": 600}


def test_thousands_of_children_leave_the_parents_phase_open(machine):
    recording = machine.record("""
        import os
        outer = gpulse.phase("outer")
        outer.begin()
        for _ in range(2000):
            if os.fork() == 0:
                outer.end()
                with gpulse.phase("child"):
                    pass
                os._exit(0)
            os.wait()
        outer.end()
    """)
    ends = dict(recording.to_polars("occurrences").sort("end_us").select("name", "end_us").rows())
    assert recording.phases["child"]["count"] == 2000
    assert ends["outer"] >= ends["child"]


def test_none_is_lost_at_twenty_thousand_a_second(machine):
    assert machine.counts("""
        import time
        for _ in range(30):
            for _ in range(2000):
                with gpulse.phase("step"):
                    pass
            time.sleep(0.1)
    """) == {"step": 60_000}


def test_a_crash_leaves_its_phase_in_the_recording(machine):
    program = """
        import os
        with gpulse.phase("doomed"):
            os.kill(os.getpid(), 9)
    """
    assert machine.counts(program, status=137) == {"doomed": 1}


def test_a_daemon_thread_may_be_inside_a_mark_when_python_ends(machine):
    machine.record("""
        import threading, time
        inside = threading.Event()

        def wait():
            inside.set()
            while True:
                time.sleep(0.0001)

        threading.Thread(target=gpulse.phase("stuck", sync=wait).begin, daemon=True).start()
        inside.wait()
    """)
