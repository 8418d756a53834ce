"""Formats tables and untrusted text for a terminal."""

from collections.abc import Collection, Sequence


def format_columns(rows: Sequence[Sequence[str]], right_aligned: Collection[int] = ()) -> str:
    """Return `rows` as aligned text. Rich takes seconds on the table of a large class."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        (
            text.rjust(width) if index in right_aligned else text.ljust(width)
            for index, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return "\n".join(replace_unprintable("  ".join(row).rstrip()) for row in aligned)


def replace_unprintable(text: str) -> str:
    """Replace control characters, so that a student's file name cannot send escape sequences."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
