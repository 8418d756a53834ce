import pytest

from bigrade.authoring.simulation.mutation import generate_mutants


@pytest.mark.parametrize(
    ("line", "mutant"),
    [
        ("y = a + b", "y = a - b"),
        ("y = a / b", "y = b / a"),
        ("y = a < b", "y = a <= b"),
        ("y += a", "y = a"),
        ("y = range(n)", "y = range(n - 1)"),
        ("y = xs[i:]", "y = xs[i + 1:]"),
        ("y = x.sum(axis=1)", "y = x.sum(axis=0)"),
        ("y = x.sum(axis=1, keepdims=True)", "y = x.sum(axis=1)"),
        ("y = q @ k.T", "y = q @ k"),
        ("y = counts[i, j]", "y = counts[j, i]"),
        ("y = np.sqrt(d)", "y = d"),
        ("y = 0 ** n", "y = (-1) ** n"),
    ],
)
def test_mutates_operators_bounds_axes_and_constants(line, mutant):
    assert (f"x = w\n{mutant}", line, mutant) in generate_mutants(f"x = w\n{line}")


@pytest.mark.parametrize("source", ["assert x > 0", "def f(x: A | B) -> C[1]:\n    pass", "x ="])
def test_skips_asserts_annotations_and_invalid_syntax(source):
    assert generate_mutants(source) == []


def test_mutates_cell_with_magic():
    assert "y = a - b" in [mutant.source for mutant in generate_mutants("%%time\ny = a + b")]
