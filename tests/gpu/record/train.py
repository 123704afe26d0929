"""Trains a small transformer on random tokens for a number of seconds, with evaluations and a checkpoint."""

import io
import sys
import time

import torch
from torch import nn

try:
    from gpulse import phase
except ImportError:
    from contextlib import nullcontext as phase

VOCABULARY, WIDTH, BATCH, LENGTH = 16384, 1024, 32, 1024
STEPS_IN_EPOCH = 30


def main(seconds: float) -> None:
    layer = nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True)
    layers = nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), layers, nn.Linear(WIDTH, VOCABULARY)).to(
        "cuda", torch.bfloat16
    )
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH), device="cuda")
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(STEPS_IN_EPOCH):
            with phase("forward"):
                loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
            with phase("backward"):
                loss.backward()
            with phase("optimizer"):
                optimiser.step()
                optimiser.zero_grad()
        with phase("evaluate"), torch.no_grad():
            for _ in range(100):
                model(tokens[:2]).argmax(-1).cpu()
        with phase("checkpoint"):
            torch.save([model.state_dict(), optimiser.state_dict()], io.BytesIO())


main(float(sys.argv[1]))
