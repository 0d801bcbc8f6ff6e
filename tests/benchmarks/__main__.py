"""python -m tests.benchmarks [NAME...] runs main() of each bench_NAME.py, and fails if a target is missed."""

import importlib
import sys
from pathlib import Path

from tests.benchmarks import figures

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark named {', '.join(sorted(unknown))}. There are: {', '.join(known)}")
for name in sys.argv[1:] or known:
    print(name, flush=True)
    importlib.import_module(f"tests.benchmarks.bench_{name}").main()
if figures.missed:
    sys.exit(f"Missed: {'; '.join(figures.missed)}")
