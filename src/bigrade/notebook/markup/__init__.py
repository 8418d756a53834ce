"""Converts untrusted Markdown, HTML, LaTeX and SVG to sanitised HTML.

`images` and `image_paths` import only the standard library. Grading imports the other modules
on first use, because most notebooks do not need them.
"""
