"""With the real PyTorch and TensorBoard, on the CPU. `tests/run python` installs them."""

import pytest

PRELUDE = """
import torch

graphs = []

def compiled(function, fullgraph):
    return torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=fullgraph)

held = gpulse.phase("inside")

def plain(x):
    return x.sin().cos()

def in_a_block(x):
    with gpulse.phase("inside", items=2) as phase:
        y = x.sin()
        phase.add_items(3)
    return y.cos()

def in_a_held_block(x):
    with held:
        y = x.sin()
    return y.cos()

def begun_and_ended(x):
    held.begin()
    y = x.sin()
    held.end()
    return y.cos()

decorated = gpulse.phase("inside")(plain)

def calls_the_decorated(x):
    return decorated(x)

class Model(torch.nn.Module):
    @gpulse.phase("inside")
    def forward(self, x):
        return plain(x)

x = torch.ones(3)
"""


@pytest.fixture
def machine(machine):
    del machine.environment["PYTHONPATH"]
    return machine


EVERY_WAY = """
for fullgraph in (False, True):
    for function in (in_a_block, in_a_held_block, begun_and_ended, decorated, calls_the_decorated, Model()):
        torch.compiler.reset()
        graphs.clear()
        step = compiled(function, fullgraph)
        for _ in range(3):
            with gpulse.phase("around"):
                assert step(x).equal(plain(x))
        operations = [[node.target for node in graph.graph.nodes if node.op == "call_method"] for graph in graphs]
        assert operations == [["sin", "cos"]], (function, fullgraph, operations)
in_a_block(x)
"""


def test_a_phase_leaves_compilation_as_it_is_when_nothing_records(machine):
    machine.python(PRELUDE + EVERY_WAY)


def test_a_phase_leaves_compilation_as_it_is_under_a_recording(machine):
    assert machine.counts(PRELUDE + EVERY_WAY) == {"around": 36, "inside": 1}


def test_many_decorated_functions_are_all_compiled(machine):
    program = """
for number in range(20):
    exec(f"def function(x): return x + {number}")
    compiled(gpulse.phase("inside")(function), True)(x)
print(len(graphs))
"""
    assert machine.python(PRELUDE + program).stdout == "20\n"


def test_the_latest_values_go_to_tensorboard(machine):
    printed = machine.python("""
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        from torch.utils.tensorboard import SummaryWriter

        with gpulse.Monitor() as monitor, SummaryWriter("runs") as writer:
            for step in range(3):
                for name, value in monitor.latest().items():
                    writer.add_scalar(name, value, step)

        print([(event.step, event.value) for event in EventAccumulator("runs").Reload().Scalars("gpu0/power")])
    """).stdout
    assert printed == "[(0, 300.0), (1, 300.0), (2, 300.0)]\n"
