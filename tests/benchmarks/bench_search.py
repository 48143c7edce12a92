"""How many faults that only some inputs show are found with no arguments given."""

import random

from tests.benchmarks.figures import Figure
from tests.check.functions import found_share, traces


def measure():
    chance = random.Random(0)
    found = [each[1] for trace in traces() for each in found_share(trace, chance, 24, tries=150)]
    title = f"Planted faults missed or misplaced, of {len(found)} that the first input hides"
    yield Figure(title, 100 * (1 - sum(found) / len(found)), "limit", 5, unit="%")
