"""Images and markup for the tests of rendering."""

import base64
import io
import random

from bs4 import BeautifulSoup
from PIL import Image

REMOTE_URL = "http://127.0.0.1:9/remote"
ACTIVE_HTML = (
    f'<style>body {{ display: none }}</style><link rel="stylesheet" href="{REMOTE_URL}">'
    '<table id="mark" class="card" style="position: fixed" onclick="window.ran=1">'
    f'<tr><td background="{REMOTE_URL}">kept</td></tr></table>'
    f'<form action="{REMOTE_URL}"><input name="score"><button></button></form>'
    f'<img src="{REMOTE_URL}" srcset="{REMOTE_URL}" onerror="window.ran=1">'
    f'<iframe src="{REMOTE_URL}"></iframe><meta http-equiv="refresh" content="0">'
    '<a href="javascript:window.ran=1">link</a><script>window.ran=1</script>'
)
SVG_IMAGE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="window.ran=1">'
    f'<script>window.ran=1</script><image href="{REMOTE_URL}"/>'
    f'<style>@import "{REMOTE_URL}";</style><rect fill="url({REMOTE_URL})"/>'
    '<circle cx="20" cy="20" r="18" fill="teal"/></svg>'
)


def encode_image(width, image_format="PNG"):
    """Return a square of incompressible noise, which tests identify by its `width`."""
    pixels = random.Random(width).randbytes(3 * width * width)
    file = io.BytesIO()
    Image.frombytes("RGB", (width, width), pixels).save(file, image_format)
    return file.getvalue()


def create_attachment(width, image_format="PNG"):
    data = base64.b64encode(encode_image(width, image_format)).decode()
    return {f"image/{image_format.lower()}": data}


def list_image_widths(html):
    """Return the width of each embedded raster image in `html`, or its `alt` if it has no `src`."""
    return [
        Image.open(io.BytesIO(base64.b64decode(tag["src"].partition(",")[2]))).width
        if tag.has_attr("src")
        else tag["alt"]
        for tag in BeautifulSoup(html, "html.parser").select("img")
    ]
