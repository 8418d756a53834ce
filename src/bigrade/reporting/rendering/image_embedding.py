"""Embeds the images that a page refers to as `data:` URLs, and limits their repetition."""

import re
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import unquote

from bigrade.notebook.markup import sanitiser
from bigrade.notebook.markup.image_paths import ImageIndex, find_image
from bigrade.notebook.markup.images import encode_data_url, get_mime_type

# Without a script, each repetition of an image needs another copy of its URL.
MAX_REPEATED_LENGTH = 256 << 10  # characters of all repeated URLs on one page
MAX_REPEAT_RATIO = 20  # the same, for each character of the distinct URLs


class ImageEmbedder:
    """Create one for each page. `redact` is applied to the file names that it displays."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._file_urls: dict[tuple[ImageIndex, str], str | None] = {}
        self._interned_urls: dict[str, str] = {}
        self._embedded_urls: set[str] = set()
        self._distinct_length = self._repeated_length = 0

    def embed_images(
        self,
        sanitised_html: str,
        indexes: Sequence[ImageIndex],
        attachment_urls: Mapping[str, str],
        references: Sequence[str] | None = None,
    ) -> str:
        """Replace each `data-reference` with a `src`, or with an `alt` that says why it has none.

        `references`, if given, has one entry for each `<img>`, which replaces the element's own.
        """
        replacements = iter(references or ())
        # Interned, equal URLs compare by identity rather than by their megabytes of content.
        urls = {name: self._intern_url(url) for name, url in attachment_urls.items()}

        def embed_image(tag: re.Match[str]) -> str:
            replacement = next(replacements, "")
            if "data-reference" not in tag[1]:
                return tag[0]
            attributes = sanitiser.parse_attributes(tag[1])
            if not (reference := attributes.pop("data-reference", "")):
                return tag[0]
            reference = replacement or reference
            url = urls.get(unquote(reference)) or self._read_file(reference, indexes)
            if url and self._reserve_space(url):
                attributes["src"] = url
            else:
                name = self._redact(unquote(reference).removeprefix("attachment:"))
                reason = "shown above" if url else "missing, or not a supported image"
                attributes = {"alt": f"[{name}: {reason}]"}
            return sanitiser.format_start_tag("img", attributes)

        return sanitiser.IMAGE_TAG.sub(embed_image, sanitised_html)

    def _read_file(self, reference: str, indexes: Sequence[ImageIndex]) -> str | None:
        if not (match := find_image(reference.removeprefix("attachment:"), indexes)):
            return None
        if match not in self._file_urls:
            index, path = match
            url = encode_data_url(get_mime_type(path) or "", index.files[path])
            self._file_urls[match] = url and self._intern_url(url)
        return self._file_urls[match]

    def _intern_url(self, url: str) -> str:
        return self._interned_urls.setdefault(url, url)

    def _reserve_space(self, url: str) -> bool:
        if url not in self._embedded_urls:
            self._embedded_urls.add(url)
            self._distinct_length += len(url)
            return True
        limit = min(MAX_REPEATED_LENGTH, MAX_REPEAT_RATIO * self._distinct_length)
        if self._repeated_length + len(url) > limit:
            return False
        self._repeated_length += len(url)
        return True
