"""Word n-grams with back-off: predict from the longest context that has been seen."""

from collections.abc import Iterable, Mapping, Sequence

from reference.tokeniser import tokenise

__all__ = ["continue_text", "predict_next", "tokenise", "train_ngram"]

Context = tuple[str, ...]
Table = Mapping[Context, Mapping[str, int]]


def train_ngram(corpus: Iterable[str], n: int) -> dict[Context, dict[str, int]]:
    """How often each word follows each context of n - 1 words, within a sentence."""
    table: dict[Context, dict[str, int]] = {}
    for sentence in corpus:
        words = tuple(tokenise(sentence))
        for start in range(len(words) - n + 1):
            context, word = words[start : start + n - 1], words[start + n - 1]
            counts = table.setdefault(context, {})
            counts[word] = counts.get(word, 0) + 1
    return table


def predict_next(models: Sequence[Table], context: Sequence[str]) -> dict[str, float]:
    """P(word | the longest suffix of `context` that was seen). `models[k]` has k-word contexts."""
    for k in range(min(len(context), len(models) - 1), -1, -1):
        suffix = tuple(context[len(context) - k :])
        if counts := models[k].get(suffix):
            total = sum(counts.values())
            return {word: count / total for word, count in counts.items()}
    return {}


def continue_text(models: Sequence[Table], prompt: Sequence[str], length: int) -> list[str]:
    """The prompt and `length` more words, each the likeliest. Ties go alphabetically."""
    words = list(prompt)
    for _ in range(length):
        probabilities = predict_next(models, words)
        words.append(max(sorted(probabilities), key=probabilities.__getitem__))
    return words
