"""Image formats, and their encodings as MIME bundle entries and `data:` URLs."""

import base64
import re
from typing import Any

SVG = "image/svg+xml"
MIME_TYPE_BY_EXTENSION = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "jfif": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "avif": "image/avif",
    "bmp": "image/bmp",
    "svg": SVG,
}
IMAGE_TYPES = tuple(dict.fromkeys(MIME_TYPE_BY_EXTENSION.values()))

_DATA_URL = re.compile(r"data:image/([a-z+]+);base64,([A-Za-z0-9+/=\s]*)")


def get_mime_type(path: str) -> str | None:
    """Return the image MIME type for the extension of `path`, or None for any other file."""
    _, dot, extension = path.rpartition(".")
    return MIME_TYPE_BY_EXTENSION.get(extension.lower()) if dot else None


def sanitise_image(mime_type: str, data: bytes) -> bytes:
    """Return `data` without active content. The result is empty if `data` is invalid SVG."""
    if mime_type != SVG:
        return data
    from bigrade.notebook.markup.svg import sanitise_svg

    return sanitise_svg(data)


def encode_data_url(mime_type: str, data: bytes) -> str | None:
    """Return the sanitised image as a `data:` URL, or None if it is empty or invalid."""
    data = sanitise_image(mime_type, data)
    return f"data:{mime_type};base64,{base64.b64encode(data).decode()}" if data else None


def sanitise_data_url(url: str) -> str | None:
    """Return the canonical form of `url`, or None unless it is a base64 image."""
    match = _DATA_URL.fullmatch(url)
    mime_type = match and MIME_TYPE_BY_EXTENSION.get(match[1].removesuffix("+xml"))
    return encode_data_url(mime_type, _decode_base64(match[2])) if match and mime_type else None


def read_bundle_image(bundle: Any) -> tuple[str, bytes] | None:
    """Return the MIME type and unsanitised bytes of the first image in a MIME bundle."""
    for mime_type in IMAGE_TYPES if isinstance(bundle, dict) else ():
        text = read_bundle_text(bundle, mime_type)
        # nbformat stores an SVG output as text, but Jupyter stores an SVG attachment as base64.
        is_xml = mime_type == SVG and "<" in text
        if data := text.encode(errors="replace") if is_xml else _decode_base64(text):
            return mime_type, data
    return None


def read_bundle_text(bundle: dict[str, Any], mime_type: str) -> str:
    """Return the entry for `mime_type`, which nbformat stores as a string or a list of lines."""
    value = bundle.get(mime_type)
    lines = value if isinstance(value, list) else [value]
    return "".join(line for line in lines if isinstance(line, str))


def _decode_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""
