"""Times the reference models against their budgets: `python benchmarks/reference.py`."""

import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # ahead of this directory, where `reference` would be this file

from reference.bigram import count_bigrams  # noqa: E402
from reference.ngram import train_ngram  # noqa: E402


def generate_zipf_corpus(sentences: int, length: int, vocabulary: int) -> list[str]:
    """Return sentences with Zipf word frequencies, which have more contexts than real text."""
    weights = 1 / np.arange(1, vocabulary + 1)
    rng = np.random.default_rng(0)
    rows = rng.choice(vocabulary, (sentences, length), p=weights / weights.sum())
    return [" ".join(f"w{rank}" for rank in row).capitalize() + "." for row in rows.tolist()]


def check_time_budget(budget: float, label: str, function: Callable[[], object]) -> bool:
    seconds = min(timeit.repeat(function, setup="gc.enable()", number=1, repeat=3))
    print(f"{label:<36} {seconds:6.3f} s   (best of 3; the budget is {budget} s)")
    return seconds < budget


def main() -> int:
    names = (ROOT / "solutions/ps2-bigram/names.txt").read_text().split()
    corpus = generate_zipf_corpus(sentences=50_000, length=20, vocabulary=30_000)
    results = [
        check_time_budget(
            0.1, f"Count the bigrams of {len(names):,} names", lambda: count_bigrams(names)
        ),
        check_time_budget(2, "Train trigrams on 1,000,000 words", lambda: train_ngram(corpus, 3)),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
