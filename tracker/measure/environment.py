"""The interpreter that is measured: finding it, the variables that it runs with, and its facts."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracker.document import Environment
from tracker.errors import InputError
from tracker.measure.events import storable
from tracker.redaction import without_credentials

# Whatever names a cache, shares one, or turns one on or off.
_CACHE_SETTING = re.compile(
    r"(TORCH|TRITON).*(CACHE(?!_SIZE_LIMIT)|CACHING|REDIS|REMOTE|PGO|COMPILE_JOB_ID).*"
)
# What torch's config modules read when they are imported.
READ_ON_IMPORT = rf"(?!{_CACHE_SETTING.pattern})(TORCHINDUCTOR|TORCHDYNAMO|TORCH_COMPILE)_\w+"
# An allow-list, since any other variable may hold a secret.
_RECORDED = re.compile(
    r"""
    TORCHINDUCTOR_(
        MAX_AUTOTUNE\w* | COORDINATE_DESCENT\w* | AUTOTUNE_(IN_SUBPROC|MULTI_DEVICE) | BENCHMARK_\w+
        | FREEZING | CPP_\w+ | CUDAGRAPHS? | COMPILE_THREADS | WORKER_START | VEC_ISA_OK | \w+_FUSION
        | LAYOUT_OPTIMIZATION | FORCE_LAYOUT_OPT | \w+_PADDING | MEMORY_PLANNING | MULTI_KERNEL
        | PERSISTENT_REDUCTIONS | COOPERATIVE_REDUCTIONS | UNIQUE_KERNEL_NAMES | SIZE_ASSERTS | NAN_ASSERTS
        | EMULATE_PRECISION_CASTS | GRAPH_PARTITION | DETERMINISTIC | USE_FAST_MATH | PROFILE
    )
    | TORCHDYNAMO_(
        DISABLE | SUPPRESS_ERRORS | VERBOSE | DYNAMIC_SHAPES | CAPTURE_\w+ | \w*CACHE_SIZE_LIMIT
        | INLINE_INBUILT_NN_MODULES | REPORT_GUARD_FAILURES | REPRO_(AFTER|LEVEL)
    )
    | TORCH_(COMPILE_(DISABLE|DEBUG|DYNAMIC_SOURCES) | LOGS | TRACE | CUDA_ARCH_LIST | ALLOW_TF32_\w+)
    | TRITON_(INTERPRET|DEBUG) | PYTORCH_(CUDA_)?ALLOC_CONF | NVIDIA_TF32_OVERRIDE | CUDA_LAUNCH_BLOCKING
    | (OMP|MKL)_NUM_THREADS | ATEN_CPU_CAPABILITY | CC | CXX | PYTHONOPTIMIZE
    """,
    re.VERBOSE,
)


def find_interpreter(python: str | Path | None) -> Path:
    """A path, a name on PATH, or an environment's folder. Links stay, since a venv's python is one."""
    path = Path(python or sys.executable).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else os.path.expanduser(python or path))  # noqa: PTH111
    if found is None:
        raise InputError(f"{python}: no such interpreter, or it is not executable")
    return Path(found).absolute()


def activation(python: Path) -> dict[str, str]:
    """What activating the interpreter's environment would set. conda's torch cannot compile without it."""
    prefix = python.parent.parent
    path = {"PATH": os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)])}
    if (prefix / "pyvenv.cfg").exists():
        return path | {"VIRTUAL_ENV": str(prefix)}
    prefix = python.resolve().parent.parent
    return path | {"CONDA_PREFIX": str(prefix)} if (prefix / "conda-meta").is_dir() else {}


def owned_caches(folder: Path) -> dict[str, str]:
    """Variables that put every cache under `folder`. Precompiled headers follow only TMPDIR."""
    names = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TRITON_CACHE_DIR": "triton", "CUDA_CACHE_PATH": "cuda"}
    variables = {variable: folder / name for variable, name in (names | {"TMPDIR": "tmp"}).items()}
    for path in variables.values():
        path.mkdir(parents=True, exist_ok=True)
    return {variable: str(path) for variable, path in variables.items()} | {"CCACHE_DISABLE": "1"}


def process_environment(caches: Path | None) -> dict[str, str]:
    """Ours without the tracker's secrets, and with caches under that folder; None keeps the user's."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CTRACK_")}
    if caches is None:
        return kept
    return {name: kept[name] for name in kept if not _CACHE_SETTING.fullmatch(name)} | owned_caches(caches)


def overridden_settings() -> list[str]:
    """The user's cache settings, which measured processes do not get."""
    return sorted(filter(_CACHE_SETTING.fullmatch, os.environ))


def recorded_settings(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: without_credentials(variables[name]) for name in sorted(variables) if _RECORDED.fullmatch(name)
    }


def describe_environment(
    name: str | None, facts: Mapping[str, Any], variables: Mapping[str, str]
) -> Environment:
    """`facts` come from probe.facts, and `variables` are those that the user gave the process."""
    configs = {key: without_credentials(dump) for key, dump in facts.get("configs", {}).items()}
    fields = {**facts, "configs": configs, "settings": recorded_settings(variables)}
    return Environment(name=name or "default", **storable(fields | {"compiler": compiler_version(variables)}))


def compiler_version(variables: Mapping[str, str]) -> str | None:
    """Of the C++ compiler that Inductor would pick."""
    compiler = variables.get("CXX") or ("clang++" if sys.platform == "darwin" else "g++")
    try:
        command = [*shlex.split(compiler), "--version"]
        done = subprocess.run(command, env=variables, capture_output=True, check=True, timeout=30)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").partition("\n")[0] or None
