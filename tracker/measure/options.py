"""How cases are measured."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from tracker.errors import InputError
from tracker.metrics import EAGER_BACKEND, TORCHSCRIPT

CacheState = Literal["cold", "warm", "fresh"]
# When a `cold` sample's warm-up compile runs. Each suits a parent that the one before it does not.
WarmUp = Literal["before-fork", "after-fork", "new-process"]
DEFAULT_SAMPLES = 3
DEFAULT_TIMEOUT_S = 1800.0


@dataclass(frozen=True)
class Options:
    """None leaves `backend` and `mode` to the workload, and `warm_up` to the device.

    Both may list several names, with commas between them.
    """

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
        if not any(mode for _, mode in self.setups) and self.mode not in (None, "default"):
            raise InputError(f"--mode is for torch.compile, which --backend {self.backend} does not call")

    @property
    def setups(self) -> list[tuple[str | None, str | None]]:
        """Each backend with each of its modes. Beside other backends, Inductor alone takes the modes."""
        backends, modes = _names("--backend", self.backend), _names("--mode", self.mode)
        takers = {"inductor"} if "inductor" in backends else set(backends) - {EAGER_BACKEND, TORCHSCRIPT}
        return [(backend, mode) for backend in backends for mode in (modes if backend in takers else [None])]


def _names(option: str, text: str | None) -> list[str | None]:
    if text is None:
        return [None]
    names = [name.strip() for name in text.split(",")]
    if not all(names):
        raise InputError(f"{option} takes a name, or several with commas between them, not {text!r}")
    return list(dict.fromkeys(names))
