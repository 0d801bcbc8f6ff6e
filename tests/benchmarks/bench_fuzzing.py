"""Schemathesis on every route, on each database."""

import re

from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.fuzzing import fuzz
from tests.serving import serving

EXAMPLES = 100


def main():
    for kind, new_database in each_database():
        with serving(new_database()) as server:
            done = fuzz(server, EXAMPLES, phases="examples,coverage,fuzzing,stateful")
            statuses = re.findall(r" (\d{3}) \d+ ms$", server.log, re.MULTILINE)
            crashes = server.log.count("Traceback")
        report(f"{kind}: requests answered", len(statuses), at_least=EXAMPLES)
        report(
            "  with a 5xx or a traceback", crashes + sum(status >= "500" for status in statuses), at_most=0
        )
        report("  Schemathesis's exit status", done.returncode, at_least=0, at_most=0)
        if done.returncode:
            print(done.stdout)
