"""Loads a course's `nbgrader_config.py`, which may set a header, stubs or delimiters."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from bigrade.models.errors import ConfigurationError

if TYPE_CHECKING:
    from traitlets.config import Config


def load_nbgrader_config(root: Path) -> "Config":
    """Execute the file in `root`. It imports nbgrader, so the first call takes about a second."""
    from traitlets.config.loader import Config, PyFileConfigLoader

    # nbformat imports jsonschema, which compiles this grammar for IRIs if it can. That takes as
    # long as all of nbgrader, and no notebook's schema has an IRI.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    path = root / "nbgrader_config.py"
    if not path.exists():
        return Config()
    try:
        config: Config = PyFileConfigLoader(str(path)).load_config()
    except Exception as error:
        raise ConfigurationError(f"{path.name}: {type(error).__name__}: {error}") from None
    return config
