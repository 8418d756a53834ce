"""Renders untrusted text as escaped HTML.

Put the results inside `class="rendered"`, on a page that has `static/rendered.css`.
"""

import re
from functools import lru_cache
from html import escape

from markupsafe import Markup

from bigrade.notebook.markup.highlighting import highlight_python
from bigrade.notebook.markup.markdown import MAX_SOURCE_LENGTH


def render_code(source: str) -> Markup:
    """Return the Python `source` in a `<pre>`, with syntax highlighting."""
    if len(source) > MAX_SOURCE_LENGTH:
        return render_preformatted(source)
    return Markup(f'<pre class="code">{highlight_python(_replace_surrogates(source))}</pre>')


def render_preformatted(text: str) -> Markup:
    """Return `text` in a `<pre>`, with its whitespace preserved."""
    return Markup(f'<pre class="plain">{escape(_replace_surrogates(text))}</pre>')


@lru_cache(maxsize=1024)
def render_inline(text: str) -> Markup:
    """Render a label or hint. Only backticks are markup, since * and _ are likely to be Python."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(_replace_surrogates(text))))


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
