"""The widget of this lesson. It draws what your functions return."""

from tokeniser import tokenise

from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import bars, figures, heat_map, token_strip
from bigrade.widgets.reading import items, number, numbers, texts
from bigrade.widgets.source import Task


def read_bags(result, docs):
    vocab, vectors = items(result, "a pair (vocab, vectors)", 2)
    vocab = texts(vocab, "a vocabulary of words")
    return vocab, numbers(vectors, len(docs), len(vocab))


VECTORISE = Task("bow_vectorise", read_bags)
COSINE = Task("cosine_similarity", lambda cosine, a, b: number(cosine))

HERON = "The heron watched the river, the reeds."
EXAMPLES = {
    "Some overlap": {"A": HERON, "B": "An otter swam in a river."},
    "Reordered": {"A": "Storm delays ferry", "B": "Ferry delays storm"},
    "Repeated": {"A": "Row the boat", "B": "Row the boat, row the boat!"},
    "Nothing shared": {"A": "A superb film", "B": "One excellent movie"},
}


@widget("Two documents, two bags", EXAMPLES)
def documents(page):
    docs = []
    with page.row():
        for name in "AB":
            with page.section():
                docs.append(page.text(name, f"Document {name}"))
                page.show(token_strip(tokenise(docs[-1])))

    vocab, vectors = page.call(VECTORISE, docs)
    shared = vectors.all(axis=0)
    page.show(
        heat_map(
            vectors,
            ["A", "B"],
            vocab,
            title="A column for each word. Words that both documents use are ringed.",
            tip=lambda i, j: f"“{vocab[j]}” in document {'AB'[i]}: {vectors[i, j]:g}",
            lit=shared,
        )
    )
    with page.section():
        cosine = page.call(COSINE, *vectors)
        with page.row():
            page.show(
                figures(
                    ("Columns", str(len(vocab))),
                    ("Shared", str(shared.sum())),
                    ("Cosine", f"{cosine:.3f}"),
                ),
                bars([cosine], ["cosine"], title="0: no word shared. 1: the same mix.", top=1),
            )
