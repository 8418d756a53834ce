"""The cell outputs that may leave the sandbox."""

import re

from msgspec import Struct

MAX_OUTPUTS = 200
MAX_IMAGE_BYTES = 8 << 20
# In order of preference. Images come first, because sanitising can remove all of an HTML output.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
MARKUP_TYPES = ("text/html", "text/markdown", "text/latex")
MIME_TYPES = ["text/plain", *IMAGE_TYPES, *MARKUP_TYPES]

_DEFAULT_REPR = re.compile(r"<[\w.<>]{1,200} (object|(object )?at 0x[0-9a-f]+)>")


class Output(Struct, frozen=True):
    """Printed text, or a display: its plain text and at most one rich representation."""

    text: str
    is_printed: bool = False
    mime_type: str = ""  # of `data`
    data: bytes = b""  # unsanitised; markup is UTF-8

    @property
    def png(self) -> bytes:
        return self.data if self.mime_type == "image/png" else b""

    def get_fallback_text(self, max_extra_bytes: int) -> str:
        """Return the text to display if the markup in `data` cannot be rendered.

        That is the start of the markup's source if `text` only names the object's class.
        """
        if self.mime_type in MARKUP_TYPES and _DEFAULT_REPR.fullmatch(self.text):
            return self.data[: len(self.text) + max(max_extra_bytes, 0)].decode(errors="ignore")
        return self.text
