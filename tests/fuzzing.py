"""Runs Schemathesis on every route in a server's OpenAPI description."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.factories import make_result, make_run

_CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(server, examples, phases):
    """Returns the finished process. Some history comes first, so that ids can be found and followed."""
    server.upload(*(make_run(hour, [make_result(samples=[1.0 + (hour > 7)] * 3)]) for hour in range(16)))
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        f"--header=Authorization: Bearer {server.token}",
        f"--checks={_CHECKS}",
        f"--max-examples={examples}",
        f"--phases={phases}",
        "--seed=1",
        "--suppress-health-check=all",
        "--no-color",
    ]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(command, cwd=folder, text=True, capture_output=True)
