"""Adapts libraries to the sandbox. Every Python process in one imports it from PYTHONPATH.

This directory uses only the standard library, because student code may start another Python.
It enforces nothing: student code that undoes a patch is refused by the kernel.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each module, the module and function that patch it once it is imported.
_PATCHES = {
    "os": ("bigrade_machine", "patch_os"),
    "pwd": ("bigrade_machine", "patch_pwd"),
    "psutil": ("bigrade_machine", "patch_psutil"),
    "_multiprocessing": ("bigrade_shared_memory", "patch_semaphores"),
    "_posixshmem": ("bigrade_shared_memory", "patch_shared_memory"),
    "multiprocessing.heap": ("bigrade_shared_memory", "patch_heap"),
    "multiprocessing.context": ("bigrade_connections", "patch_context"),
    "multiprocessing.connection": ("bigrade_connections", "patch_connection"),
}


def _apply_patch(module: ModuleType) -> None:
    module_name, function_name = _PATCHES[module.__name__]
    getattr(import_module(module_name), function_name)(module)


class _PatchingLoader:
    """Wraps the loader of `spec` for one import."""

    def __init__(self, spec: ModuleSpec) -> None:
        assert spec.loader
        self._spec, self._loader = spec, spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _apply_patch(module)


class _PatchingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _PATCHES:
            return None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
                return spec
        return None


for _name in _PATCHES.keys() & sys.modules.keys():
    _apply_patch(sys.modules[_name])
sys.meta_path.insert(0, _PatchingFinder())
