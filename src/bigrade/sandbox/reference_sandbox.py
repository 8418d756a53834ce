"""Runs the course's own functions, confined, on arguments that student code may have chosen.

The sandbox is a second one beside the student's. It holds the released files and the functions
that were called, and serves one submission.
"""

import functools
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from bigrade.sandbox.client import SandboxOwner, get_outcomes
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.protocol.messages import CallOutcome, CallPickled, CallReply

Function = Callable[..., Any]


class ReferenceSandbox(SandboxOwner):
    """Calls functions that are defined under `graders_root`. The first call starts the sandbox."""

    def __init__(self, server: ForkServerClient, tree: FileTree, graders_root: Path) -> None:
        super().__init__(server, tree)
        self._graders_root = graders_root
        self._keys: dict[Function, int] = {}  # of the functions that the current sandbox has

    def call_function(
        self, function: Function, arguments: bytes, budget: TimeBudget
    ) -> CallOutcome:
        """Call `function` on the encoded (args, kwargs), or raise `ProcessStoppedError`."""
        if self._sandbox is None:
            self._keys.clear()
        pickle = None if function in self._keys else _pickle_function(function, self._graders_root)
        request = CallPickled(self._keys.setdefault(function, len(self._keys)), pickle, arguments)
        try:
            sandbox = self._sandbox or self._start_sandbox()
            reply = sandbox.send_request(sandbox.child, request, (CallReply,), budget)
            return get_outcomes(reply, 1)[0]
        except BaseException:
            self.close()
            raise


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper):  # which pickles by name only
            return functools.cache, (value.__wrapped__,)
        return super().reducer_override(value)


@functools.cache
def _pickle_function(function: Function, graders_root: Path) -> bytes:
    """Pickle by value all that is defined under `graders_root`, which no sandbox can import."""
    for module in list(sys.modules.values()):
        attributes = getattr(module, "__dict__", {})
        if str(attributes.get("__file__")).startswith(f"{graders_root}/"):
            cloudpickle.register_pickle_by_value(module)
    _Pickler(buffer := io.BytesIO()).dump(function)
    return buffer.getvalue()
