import unicodedata

import pytest

from reference import bow, ngram
from reference.tokeniser import tokenise


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The cat, the HAT!", ["the", "cat", "the", "hat"]),
        ("", []),
        (" ...?! ' \n", []),
        ("well-known—snake_case\tand\u00a0R2D2", ["well", "known", "snake", "case", "and", "r2d2"]),
        ("'Tis the dogs' rock'n'roll", ["tis", "the", "dogs", "rock'n'roll"]),
        ("‘Don’t,’ “don't”", ["don't", "don't"]),
        ("so''so", ["so", "so"]),
        ("«Привет, МИР» ΟΔΟΣ", ["привет", "мир", "οδος"]),
        ("नमस्ते, दुनिया।", ["नमस्ते", "दुनिया"]),
        ("مَرْحَبًا، می\u200cروم", ["مَرْحَبًا", "می\u200cروم"]),
        ("你好，世界。", ["你好", "世界"]),
        ("\ufeffwe ❤️ words", ["we", "words"]),
    ],
)
def test_words_are_lower_cased_and_lose_their_punctuation(text, words):
    assert tokenise(text) == words


def test_an_accent_typed_apart_gives_the_same_word():
    assert tokenise(unicodedata.normalize("NFD", "Naïve café")) == ["naïve", "café"]


def test_both_word_models_use_the_one_tokeniser():
    assert bow.tokenise is ngram.tokenise is tokenise
