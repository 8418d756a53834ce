"""Recognises otter-grader's notebooks, which share `BEGIN SOLUTION` with nbgrader's."""

import re

from bigrade.notebook.parsing import Notebook

# Format 1 has its delimiters in raw cells or in ```otter blocks. Format 0 has its configuration
# in Markdown code blocks. A student's version has HTML comments.
_TEXT_SYNTAX = re.compile(
    r"^[ \t]*(```otter\b|(#|<!--)?[ \t]*(ASSIGNMENT CONFIG|BEGIN (ASSIGNMENT|QUESTION))(?=\W*$))",
    re.MULTILINE,
)
_CODE_SYNTAX = re.compile(
    r"\botter\.Notebook\(|^(import|from) otter\b|# ?(BEGIN )?SOLUTION NO PROMPT|# ?BEGIN PROMPT"
    r"|# ?BEGIN TEST CONFIG|\A## (?i:(hidden )?test) ##|(?<=[^\s#])[ \t]+# ?SOLUTION[ \t]*$",
    re.MULTILINE,
)
_DELIMITER_CELL = re.compile(
    r"(```otter\s+)?#\s*(BEGIN|END) (SOLUTION|TESTS)(\s+```)?", re.IGNORECASE
)


def find_otter_syntax(notebook: Notebook) -> str | None:
    """Return a description of what makes `notebook` an otter-grader notebook, if it is one."""
    # A notebook that was converted to nbgrader may keep otter's metadata and comments.
    is_converted = any(cell.has_flag("solution") for cell in notebook.cells)
    for number, cell in enumerate(notebook.cells, 1):
        is_code = cell.cell_type == "code"
        match = None if is_code else _DELIMITER_CELL.fullmatch(cell.source.strip())
        if not (match or is_converted):
            match = (_CODE_SYNTAX if is_code else _TEXT_SYNTAX).search(cell.source)
        if match:
            return f"cell {number} has {' '.join(match[0].split())!r}"
    if "otter" in notebook.metadata and not is_converted:
        return "its metadata has the key 'otter'"
    return None
