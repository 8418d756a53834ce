"""continue_text: the likeliest word, again and again."""

import numpy as np

from bigrade.checks import Exercise
from graders.inputs import distinct_words, texts
from reference.ngram import continue_text, predict_next, train_ngram


def trained(corpus, n):
    return [train_ngram(corpus, order) for order in range(1, n + 1)]


greedy = Exercise(
    continue_text,
    examples=[
        (trained(["a b a c a b"], 2), ("a",), 2),
        (trained(["b a c"], 1), (), 1),
        (trained(["a b a", "c b c"], 3), ("c",), 2),
        (trained(["a b"], 2), ("a",), 0),
        (trained(["tin tea toy"], 1), (), 1),
    ],
)


@greedy.check(weight=2)
def test_likeliest(student, rng):
    """The prompt is followed by the likeliest word, and each new word leads to the next."""
    a, b, c = sorted(distinct_words(rng, 3))
    models = trained([f"{b} {a}", f"{a} {b} {c} {a} {b} {c} {a}", f"{b} {b}", f"{a} {c}"], 2)
    student.agrees_on(
        [(models, (b,), 1), (models, (a,), 4), (models, (c, c), 3), (models, (c,), 0)]
    )


@greedy.check
def test_long_contexts(student, rng):
    """Each choice sees all the words so far, and not only the last."""
    corpus = texts(rng, "a b c d", "e b c f", "e b c f", "e b c f", "g h c i", "g h c i")
    models, starts = trained(corpus, 4), [tuple(sentence.split()[:2]) for sentence in corpus]
    student.agrees_on([(models, starts[0], 2), (models, starts[1], 2), (models, starts[4][:1], 3)])


@greedy.check
def test_ties(student, rng):
    """Of equally likely words the first in alphabetical order is taken, also with no prompt."""
    a, b, c, d = sorted(distinct_words(rng, 4))
    after_d = trained([f"{d} {word}" for word in (a, c, c, b, b, d, d)], 2)
    student.agrees_on([(trained([f"{b} {a} {c}"], 1), (), 2), (after_d, (d,), 1)])
    # The winner is neither first nor last in the table, and only the whole word decides.
    endings = [("b", "az", "c"), ("s", "", "a")]
    cases = [(trained([a + ending for ending in each], 1), (), 1) for each in endings]
    # No tie: the probabilities differ by 5e-7, which float32 resolves and rounding does not.
    student.agrees_on([*cases, ([{(): {a: 10**6, b: 10**6 + 1}}], (), 1)])


def likeliest(probabilities):
    return max(sorted(probabilities), key=probabilities.get)


@greedy.mistake("Your list has only the new words. Start it with the words of the prompt.")
def prompt_left_out(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        words.append(likeliest(predict_next(models, tuple(words))))
    return words[len(prompt) :]


@greedy.mistake("Every word is predicted from the prompt. Add each new word to the context.")
def context_never_grows(models, prompt, length):
    return [*prompt, *(likeliest(predict_next(models, prompt)) for _ in range(length))]


@greedy.mistake("You give predict_next only the last word. Give it all the words so far.")
def last_word_only(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        words.append(likeliest(predict_next(models, tuple(words[-1:]))))
    return words


@greedy.mistake("`length` counts the new words only. The prompt comes on top.")
def length_includes_the_prompt(models, prompt, length):
    words = list(prompt)
    while len(words) < length:
        words.append(likeliest(predict_next(models, tuple(words))))
    return words


@greedy.mistake(
    "In a tie you take the word that the table happens to list first. Sort the words before you "
    "look for the likeliest."
)
def tie_by_table_order(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        probabilities = predict_next(models, tuple(words))
        words.append(max(probabilities, key=probabilities.get))
    return words


@greedy.mistake("In a tie you compare only the first letters. Compare the whole words.")
def tie_by_first_letter(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        probabilities = predict_next(models, tuple(words))
        words.append(max(sorted(probabilities, key=lambda word: word[0]), key=probabilities.get))
    return words


@greedy.mistake("In a tie you take the last word in alphabetical order. Take the first.")
def tie_to_the_last(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        words.append(max((p, word) for word, p in predict_next(models, tuple(words)).items())[1])
    return words


@greedy.mistake("max() of a dictionary compares its keys, the words. Compare their probabilities.")
def largest_key(models, prompt, length):
    words = list(prompt)
    for _ in range(length):
        words.append(max(predict_next(models, tuple(words))))
    return words


@greedy.style
def with_a_generator(models, prompt, length):
    yield from prompt
    for _ in range(length):
        _, word = min((-p, word) for word, p in predict_next(models, prompt).items())
        prompt += (word,)
        yield word


@greedy.style
def with_argmax(models, prompt, length):
    for _ in range(length):
        words, chances = zip(*sorted(predict_next(models, prompt).items()), strict=True)
        prompt = (*prompt, words[np.argmax(chances)])
    return prompt
