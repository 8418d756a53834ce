"""Decodes a Python file so that it can be encoded again without a change."""

import tokenize


def decode_python(data: bytes) -> tuple[str, str]:
    """Return the text of `data` and its encoding. Invalid bytes become surrogate escapes."""
    try:
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
    except SyntaxError:
        encoding = "utf-8"
    return data.decode(encoding, "surrogateescape"), encoding
