PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test lint docs gpu-test bench setup pin

run: setup
	$(BIN)/ctrack run unrolled_rnn -p T=8,16,32 -p layers=1,2,3 --samples 2 --db sqlite:///ctrack.db
	$(BIN)/ctrack serve --db sqlite:///ctrack.db

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: setup
	$(BIN)/python -m tests.references

gpu-test: setup
	$(BIN)/pytest -m gpu

# `make bench ONLY="uploads pages"` runs some of them.
bench: setup
	$(BIN)/python -m tests.benchmarks $(ONLY)

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[torch,postgres,notify,dev]'
	touch $@

# Writes the versions in .venv to constraints.txt. Without its build label, torch's pin fits CPU and CUDA builds.
pin:
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia-(cu|n)|cuda-|triton)' | sed 's/+.*//' > constraints.txt
