"""The probe and the built-in workloads run in the user's interpreter, where ctrack is not installed."""

import ast
import sys
from pathlib import Path

import pytest

from tracker.measure.parent import BOOT
from tracker.measure.workloads import built_in_workloads

PROBE = sorted(Path(BOOT).parent.glob("*.py"))
WORKLOADS = [workload.path for workload in built_in_workloads().values()]


@pytest.mark.parametrize("file", PROBE + WORKLOADS, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_it_needs_only_python_3_8_and_torch(file):
    nodes = list(ast.walk(ast.parse(file.read_text(), feature_version=(3, 8))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += ["." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)]
    siblings = [""] if file in PROBE else []
    assert {name.partition(".")[0] for name in names} <= {"torch", *sys.stdlib_module_names, *siblings}
