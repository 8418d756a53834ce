"""Syntax highlighting for Python, as `<span>` elements that `rendered.css` colours."""

from functools import lru_cache
from html import escape

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType

_CLASS_BY_TOKEN_TYPE = {
    Comment: "c",
    Keyword: "k",
    Operator.Word: "k",
    Name.Builtin: "b",
    Name.Function: "f",
    Name.Class: "f",
    Number: "n",
    String: "s",
}
CSS_CLASSES = frozenset(_CLASS_BY_TOKEN_TYPE.values())


@lru_cache(maxsize=1024)
def highlight_python(source: str) -> str:
    return "".join(
        f'<span class="{css_class}">{escape(text)}</span>'
        if (css_class := _get_css_class(token_type))
        else escape(text)
        for _, token_type, text in PythonLexer().get_tokens_unprocessed(source + "\n")
    ).removesuffix("\n")


def _get_css_class(token_type: _TokenType) -> str:
    parent = token_type.parent
    return _CLASS_BY_TOKEN_TYPE.get(token_type) or (_get_css_class(parent) if parent else "")
