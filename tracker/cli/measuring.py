"""Options of the commands that measure: run, ab and bisect."""

from typing import Annotated

from typer import Option

from tracker.measure.options import CacheState, WarmUp

Params = Annotated[
    list[str] | None,
    Option("-p", "--param", metavar="NAME=V1,V2", help="Replace one axis of the default sweep. Repeats."),
]
Device = Annotated[
    str, Option("--device", metavar="auto|cpu|cuda[:N]", help="auto takes the GPU where there is one.")
]
Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="NAME,...",
        help="Replace the backend of every torch.compile: a case for each. Also none and torchscript.",
    ),
]
Modes = Annotated[
    list[str] | None,
    Option("--mode", metavar="NAME,...", help="Replace the mode of every torch.compile: a case for each."),
]
Cache = Annotated[
    CacheState,
    Option("--cache", help="cold: what this graph costs; warm: what a restart pays; fresh: a new container."),
]
Samples = Annotated[int, Option("--samples", metavar="N", help="Timed samples of each case.")]
Timeout = Annotated[float, Option("--timeout", metavar="SECONDS", help="For each sample.")]
NoCount = Annotated[bool, Option("--no-count", help="Leave out the sample that counts Python calls.")]
Pythons = Annotated[
    list[str] | None,
    Option("--python", metavar="PATH", help="An interpreter with torch 2.1 or newer. Repeats."),
]
WarmUpOrder = Annotated[
    WarmUp | None,
    Option("--warm-up", help="When a cold sample warms up. Default: before-fork on CPU, after-fork on CUDA."),
]


def joined(names: list[str] | None) -> str | None:
    """An option that is repeated, as one list with commas."""
    return ",".join(names) if names else None
