"""kill -9 of the server during uploads, on each database."""

from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.crashing import kill_during_uploads

KILLS = 20


def main():
    for kind, new_database in each_database():
        outcome = kill_during_uploads(new_database(), KILLS)
        report(f"{kind}, {KILLS} kills: runs acknowledged", outcome.acknowledged, at_least=KILLS)
        report("  uploads cut off", outcome.cut_off, at_least=KILLS)
        report("  acknowledged runs lost", len(outcome.lost), at_most=0)
        report("  partial runs", len(outcome.partial), at_most=0)
