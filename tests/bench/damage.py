"""The table in docs/parsing.md: what becomes of a call with one damaged marker, in every format.

PYTHONPATH=tests/helpers python tests/bench/damage.py [SEEDS]
"""

import sys
from collections import Counter

from toolgraft_tools.testing._mutations import OUTCOMES, mutants, outcome_of
from wire import WITH_CALLS


def main(seeds):
    counts = {}
    for format in WITH_CALLS:
        for mutant in {
            each.text: each for n in range(seeds) for each in mutants(format, n)
        }.values():
            counts.setdefault(mutant.kind, Counter())[outcome_of(format, mutant)] += 1
    counts["all"] = sum(counts.values(), Counter())
    print(f"| Marker | Outputs | {' | '.join(map(str.capitalize, OUTCOMES))} |")
    print("|---" * (len(OUTCOMES) + 2) + "|")
    for kind, row in counts.items():
        shares = " | ".join(f"{row[outcome] / row.total():.1%}" for outcome in OUTCOMES)
        print(f"| {kind.capitalize()} | {row.total():,} | {shares} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
