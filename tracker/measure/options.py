"""How cases are measured."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from tracker.errors import InputError

CacheState = Literal["cold", "warm", "fresh"]
# When a `cold` sample's warm-up compile runs. Each suits a parent that the one before it does not.
WarmUp = Literal["before-fork", "after-fork", "new-process"]
DEFAULT_SAMPLES = 3
DEFAULT_TIMEOUT_S = 1800.0


@dataclass(frozen=True)
class Options:
    """None leaves `backend` and `mode` to the workload, and `warm_up` to the device."""

    device: str = "auto"
    backend: str | None = None
    mode: str | None = None
    cache: CacheState = "cold"
    samples: int = DEFAULT_SAMPLES
    timeout: float = DEFAULT_TIMEOUT_S
    count: bool = True
    warm_up: WarmUp | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]{0,2}))?", self.device):
            raise InputError(f"--device is auto, cpu, cuda or cuda:N, not {self.device!r}")
        if self.cache not in get_args(CacheState):
            raise InputError(f"--cache is cold, warm or fresh, not {self.cache!r}")
        if self.samples < 1:
            raise InputError("--samples must be at least 1")
        if not 0 < self.timeout < math.inf:
            raise InputError("--timeout must be a number of seconds above 0")
