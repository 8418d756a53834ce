"""The second sandbox, which runs the course's functions on arguments that a student chose."""

import os
from contextlib import closing

import pytest

from bigrade.course import Limits
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import TimeBudget
from bigrade.sandbox.reference_sandbox import ReferenceSandbox
from bigrade.sandbox.serialisation import codec


def test_function_is_sent_again_after_a_crash(tmp_path):
    arguments, budget = codec.encode(((-3,), {})), TimeBudget(30)
    with (
        closing(ForkServerClient(Limits(), (), "/course")) as server,
        ReferenceSandbox(server, FileTree({}), tmp_path) as sandbox,
    ):
        assert codec.decode(sandbox.call_function(abs, arguments, budget).value) == 3
        with pytest.raises(ProcessStoppedError, match="ended the Python process"):
            sandbox.call_function(os._exit, arguments, budget)
        assert codec.decode(sandbox.call_function(abs, arguments, budget).value) == 3
