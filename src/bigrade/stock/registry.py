"""The bigrade courses whose nbgrader_config.py this process has loaded."""

from pathlib import Path

# Not stored in the config, which nbgrader discards if a later line of the file raises.
_registered_roots: set[Path] = set()


def register_root(root: Path) -> None:
    _registered_roots.add(root.resolve())


def is_registered(root: str | Path) -> bool:
    return Path(root).resolve() in _registered_roots
