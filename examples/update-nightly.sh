#!/bin/sh
# The `prepare` of examples/ctrack.toml. TORCH_INDEX_URL is the nightly index for this box's CUDA.
set -eu
[ -d envs/nightly ] || python3 -m venv envs/nightly
envs/nightly/bin/python -m pip install --quiet --no-cache-dir --upgrade --pre \
    --index-url "${TORCH_INDEX_URL:?set it to the index of the torch nightlies}" torch numpy
