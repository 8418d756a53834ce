import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from reference.bigram import (
    ALPHABET,
    INDEX,
    average_nll,
    count_bigrams,
    row_probabilities,
    sample_name,
    sequence_probability,
)

FIFTY = """
emma olivia ava isabella sophia charlotte amelia mia harper evelyn abigail emily ella elizabeth
sofia avery scarlett grace chloe victoria riley aria lily aubrey zoey penelope lillian addison
layla natalie camila hannah brooklyn zoe nora leah savannah audrey claire eleanor skylar ellie
samantha stella paisley violet mila allison alexa anna
"""
NAMES = FIFTY.split()


def train_model(names, smoothing=0):
    return row_probabilities(count_bigrams(names), smoothing)


def test_fifty_names_give_the_known_counts_and_row():
    assert count_bigrams(NAMES).sum() == 341
    row = zip(ALPHABET, train_model(NAMES)[INDEX["a"]], strict=True)
    assert {char: round(100 * p) for char, p in row if p} == dict(
        zip("·bcdhilmnrtuvy", [35, 6, 2, 2, 6, 6, 6, 6, 11, 9, 2, 4, 6, 2], strict=True)
    )


def test_the_hand_calculations():
    four = ["emma", "olivia", "ava", "ada"]
    assert count_bigrams(four).sum() == 20
    assert count_bigrams(["emma"]).sum() == 5
    assert train_model(four)[INDEX["m"], INDEX["a"]] == 0.5
    probs = np.zeros((27, 27))
    probs[[0, 1, 4], [1, 4, 0]] = 0.13, 0.16, 0.40
    assert sequence_probability("ad", probs) == pytest.approx(0.00832)


def test_no_names_have_no_bigrams_and_the_empty_name_has_one():
    assert not count_bigrams([]).any()
    assert count_bigrams([""])[0, 0] == count_bigrams([""]).sum() == 1


def test_an_empty_row_stays_zero_unless_smoothed():
    assert row_probabilities([[1, 3], [0, 0]]).tolist() == [[0.25, 0.75], [0, 0]]
    assert row_probabilities([[0, 2], [0, 0]], 1).tolist() == [[0.25, 0.75], [0.5, 0.5]]


def test_the_loss_is_the_log_of_the_chain_rule_for_each_bigram():
    probs = train_model(NAMES, 0.5)
    total = sum(math.log(sequence_probability(name, probs)) for name in NAMES)
    assert average_nll(NAMES, probs) == pytest.approx(-total / 341)


def test_guessing_costs_log_27_and_the_impossible_costs_infinity():
    assert average_nll(["a" * 1000], np.full((27, 27), 1 / 27)) == pytest.approx(math.log(27))
    assert average_nll(["bob"], train_model(["ada"])) == math.inf


@pytest.mark.parametrize(
    ("draws", "name"),
    [([0.0, 0.9, 0.9], "a"), ([0.5, 0.0, 0.0], "b"), ([0.5, 0.5, 0.5], "bbb"), ([], "")],
)
def test_a_draw_picks_the_first_running_sum_above_it(draws, name):
    assert sample_name(train_model(["a", "bb"]), draws) == name


def test_names_are_sampled_as_often_as_they_are_probable():
    probs, rng = train_model(["ab", "b", "ba"]), np.random.default_rng(0)
    seen = Counter(sample_name(probs, rng.random(30)) for _ in range(4000))
    for name in ("a", "b", "ab", "ba"):
        assert seen[name] / 4000 == pytest.approx(sequence_probability(name, probs), abs=0.03)


def test_the_released_names_are_a_full_year_in_the_models_alphabet():
    names = (Path(__file__).parents[2] / "solutions/ps2-bigram/names.txt").read_text().split()
    assert len(names) == 32_469
    assert count_bigrams(names).sum() == sum(len(name) + 1 for name in names)
