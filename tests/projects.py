"""Small git repositories with a model and a workload, and pull requests against them."""

import subprocess
from pathlib import Path


class Project:
    def __init__(self, root, branch="main"):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", f"--initial-branch={branch}")

    def git(self, *arguments):
        identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        command = ["git", *identity, *arguments]
        return subprocess.run(
            command, cwd=self.root, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files=None, subject="Change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")


CHAIN_WORKLOAD = """\
import torch
from torch._dynamo.comptime import comptime

import cost

STEPS = 2


def nothing():
    pass


def while_compiling(_):
    for _ in range(cost.EXTRA_CALLS):
        nothing()
    cost.wait()


def chain(x):
    comptime(while_compiling)
    for _ in range({length}):
        x = (x * 1.5).sin() + x
    return x


def build(device):
    x = torch.randn(8, 8, device=device)
    compiled = torch.compile(chain, backend="aot_eager")
    return lambda: compiled(x)
"""


def chain_files(length=4, calls=0, sleep=0.0):
    """The graph is always the same; its compile makes that many more calls, and sleeps that long."""
    cost = f"import time\n\nEXTRA_CALLS = {calls}\n\n\ndef wait():\n    time.sleep({sleep})\n"
    return {"chain.py": CHAIN_WORKLOAD.format(length=length), "cost.py": cost, ".gitignore": "__pycache__\n"}


TRANSFORMER = """\
import torch
from torch import nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.before, self.between = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.qkv, self.out = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.up, self.down = nn.Linear(dim, 4 * dim), nn.Linear(4 * dim, dim)
        self.seen = 0

    def forward(self, x):
        batch, length, dim = x.shape
        heads = self.qkv(self.before(x)).view(batch, length, 3, 2, dim // 2)
        q, k, v = heads.permute(2, 0, 3, 1, 4).unbind()
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).reshape(batch, length, dim))
        hidden = F.gelu(self.up(self.between(x)))
        return x + self.down(hidden)


class Decoder(nn.Module):
    def __init__(self, words, dim):
        super().__init__()
        self.embed, self.head = nn.Embedding(words, dim), nn.Linear(dim, words)
        self.blocks = nn.ModuleList(Block(dim) for _ in range(2))
        for block in self.blocks:
            block.compile()

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x)
"""

TRAINING_WORKLOAD = """\
import importlib

import torch


def build(device, model="model"):
    decoder = importlib.import_module(f"tiny.{model}").Decoder(64, 32).to(device)
    optimizer = torch.optim.AdamW(decoder.parameters())
    tokens = torch.randint(64, (4, 17), device=device)

    def step():
        optimizer.zero_grad()
        logits = decoder(tokens[:, :-1])
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
"""

_LAST = "        return x + self.down(hidden)\n"
PULL_REQUESTS = {
    "item": TRANSFORMER.replace(_LAST, "        self.peak = hidden.max().item()\n" + _LAST),
    "counter": TRANSFORMER.replace(_LAST, "        self.seen += 1\n" + _LAST),
    "lost": TRANSFORMER.replace("block.compile()", "block.train()"),
    "multiply": TRANSFORMER.replace("self.down(hidden)", "self.down(hidden) * 0.5"),
}


def transformer_files(**models):
    """In a src layout. Each model is a module of the package `tiny`."""
    files = {f"src/tiny/{name}.py": source for name, source in models.items()}
    return files | {
        "src/tiny/__init__.py": "",
        "bench/train.py": TRAINING_WORKLOAD,
        ".gitignore": "__pycache__\n",
    }
