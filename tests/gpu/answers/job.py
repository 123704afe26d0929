"""PyTorch jobs that each use a GPU badly in one way, and one that uses it well.

python3 job.py NAME SECONDS
"""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator

import torch
from gpulse import phase
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

VOCABULARY, WIDTH, BATCH, LENGTH = 16384, 1024, 16, 1024
# About five times the GPU's time for a batch, on an H100.
CPU_SECONDS_FOR_A_BATCH = 0.35


def until(seconds: float) -> Iterator[int]:
    """Counts for this long."""
    end = time.monotonic() + seconds
    return itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


class Trainer:
    """A small transformer on random tokens."""

    def __init__(self) -> None:
        with torch.device("cuda"):
            layer = nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True)
            layers = nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)
            self.model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), layers, nn.Linear(WIDTH, VOCABULARY)).bfloat16()
            self.tokens = torch.randint(VOCABULARY, (BATCH, LENGTH))
        self.optimiser = torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    def loss(self) -> torch.Tensor:
        return nn.functional.cross_entropy(self.model(self.tokens).flatten(0, 1), self.tokens.flatten())

    def train(self, steps: int = 1) -> None:
        with phase("train", items=steps * BATCH):
            for _ in range(steps):
                self.loss().backward()
                self.optimiser.step()
                self.optimiser.zero_grad()
            torch.cuda.synchronize()


class SlowBatches(IterableDataset[torch.Tensor]):
    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            end = time.process_time() + CPU_SECONDS_FOR_A_BATCH
            while time.process_time() < end:
                torch.rand(100_000).sort()
            yield torch.randint(VOCABULARY, (BATCH, LENGTH))


def train_from_loader(seconds: float, workers: int) -> None:
    trainer = Trainer()
    batches = iter(DataLoader(SlowBatches(), batch_size=None, num_workers=workers))
    for _ in until(seconds):
        with phase("load"):
            trainer.tokens = next(batches).cuda()
        trainer.train()


def healthy(seconds: float) -> None:
    train_from_loader(seconds, workers=9)


def starved(seconds: float) -> None:
    train_from_loader(seconds, workers=2)


def launches(seconds: float) -> None:
    values = torch.zeros(64, device="cuda")
    for _ in until(seconds):
        values.add_(1)


def checkpoints(seconds: float) -> None:
    trainer = Trainer()
    for _ in until(seconds):
        trainer.train(30)
        with phase("checkpoint"), tempfile.TemporaryFile() as file:
            torch.save([trainer.model.state_dict(), trainer.optimiser.state_dict()], file)
            os.fsync(file.fileno())


def reading(seconds: float) -> None:
    trainer = Trainer()
    shard = bytearray(os.urandom(1 << 20) * 256)
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(shard)
        os.fsync(file.fileno())
        for _ in until(seconds):
            with phase("load"):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                os.preadv(file.fileno(), [shard], 0)
            trainer.train()


def asleep(seconds: float) -> None:
    trainer = Trainer()
    trainer.train(20)
    time.sleep(seconds)
    trainer.train(20)


def out_of_memory(seconds: float) -> None:
    """Keeps a little more from each step, so that memory is full in about this time."""
    trainer, kept = Trainer(), []
    total = torch.cuda.mem_get_info()[1]
    while True:
        trainer.train(4)
        with phase("evaluate"):
            kept.append(torch.ones(int(0.3 * total / seconds), dtype=torch.uint8, device="cuda"))


def one_sm(seconds: float) -> None:
    for _ in until(seconds):
        torch.cuda._sleep(100_000_000)
        torch.cuda.synchronize()


JOBS = [healthy, starved, launches, checkpoints, reading, asleep, out_of_memory, one_sm]

if __name__ == "__main__":
    {job.__name__: job for job in JOBS}[sys.argv[1]](float(sys.argv[2]))
