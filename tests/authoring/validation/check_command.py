"""Runs `bigrade check` and parses its output."""

import re
from typing import NamedTuple

from typer.testing import CliRunner

from bigrade.cli import app
from bigrade.models.errors import BigradeError

SECRET = "the same in every test run"


class CommandReport(NamedTuple):
    passed: bool
    text: str

    def list_findings(self, severity):
        """Return the text of each finding of `severity`, with its continuation lines."""
        return re.findall(rf"(?m)^  {severity} +(.*(?:\n {{13}}.*)*)", self.text)

    def has_finding(self, severity, *phrases):
        return any(
            all(phrase in finding for phrase in phrases) for finding in self.list_findings(severity)
        )


def run_command(root, *arguments):
    (root / ".bigrade").mkdir(exist_ok=True)
    (root / ".bigrade/secret").write_text(SECRET)
    result = CliRunner().invoke(app, ["--course", str(root), *arguments])
    if result.exception and not isinstance(result.exception, BigradeError):
        raise result.exception
    return CommandReport(result.exit_code == 0, f"{result.output}{result.exception or ''}")


def run_check(root, *arguments):
    return run_command(root, "check", *arguments)
