"""A training step of a small decoder with dropout and AdamW, compiled whole or block by block."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PARAMS = {"blocks": [1, 2], "regional": [False, True]}
VOCABULARY = 256


class Block(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim))
        self.out = nn.Linear(dim, dim)
        self.mlp = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        batch, T, dim = x.shape
        q, k, v = self.qkv(x).view(batch, T, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.out(attended.transpose(1, 2).reshape(batch, T, dim)))
        return x + self.dropout(self.mlp(x))


class Decoder(nn.Module):
    def __init__(self, blocks: list[nn.Module], dim: int, T: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, dim)
        self.positions = nn.Parameter(0.02 * torch.randn(T, dim))
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, VOCABULARY))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.blocks(self.embedding(tokens) + self.positions))


def build(
    device: str,
    blocks: int,
    dim: int = 64,
    T: int = 32,
    batch: int = 4,
    heads: int = 4,
    dropout: float = 0.1,
    regional: bool = False,
) -> Callable[[], object]:
    layers = [Block(dim, heads, dropout) for _ in range(blocks)]
    if regional:  # from torch 2.5, the blocks share one compile
        layers = [torch.compile(block) for block in layers]
    model = Decoder(layers, dim, T).to(device)
    forward = model if regional else torch.compile(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    tokens, targets = torch.randint(VOCABULARY, (2, batch, T), device=device)

    def step() -> object:
        optimizer.zero_grad()
        loss = F.cross_entropy(forward(tokens).flatten(0, 1), targets.flatten())
        loss.backward()
        optimizer.step()
        return loss

    return step
