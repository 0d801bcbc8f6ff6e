"""What this interpreter and its torch are. It reads what is loaded, and starts nothing."""

from __future__ import annotations

import json
import platform
import re
import sys
import warnings
from typing import Any

# Where files go and how many workers there are differ between runs, and do not change the compiled code.
_INCIDENTAL = re.compile(r"^_|\._|(_dir|_dir_root|_path|_file|_file_name|compile_threads)$")
_SCALARS = (bool, int, float, str, type(None))


def environment_facts() -> dict[str, Any]:
    """Fields of document.Environment. torch must be imported already."""
    torch = sys.modules["torch"]
    commit = getattr(torch.version, "git_version", None) or ""
    configs = {name: sys.modules.get(f"torch._{name}.config") for name in ("dynamo", "inductor", "functorch")}
    return {
        "torch": str(torch.__version__),
        "torch_commit": commit if re.fullmatch("[0-9a-f]{7,}", commit) else None,  # conda's is "Unknown"
        "python": platform.python_version(),
        "cuda": torch.version.cuda,
        "triton": getattr(sys.modules.get("triton"), "__version__", None),
        "vector_isa": _vector_isa(),
        "configs": {f"{name}_config": _dump(config) for name, config in configs.items() if config},
    }


def _vector_isa() -> str | None:
    """Only once Inductor has probed for it, which takes seconds."""
    for name in ("torch._inductor.cpu_vec_isa", "torch._inductor.codecache"):
        module: Any = sys.modules.get(name)
        if hasattr(module, "valid_vec_isa_list") and module.valid_vec_isa_list.cache_info().currsize:
            isa = module.pick_vec_isa()
            return str(isa) if isa else "scalar"
    return None


def _dump(config: Any) -> str:
    values = {}
    for name in getattr(config, "_config", ()):
        if not _INCIDENTAL.search(name):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about names that are deprecated
                value = getattr(config, name, None)
            items = value if isinstance(value, (list, tuple)) else [value]
            if all(isinstance(item, _SCALARS) for item in items):
                values[name] = value
    return json.dumps(values, sort_keys=True)
