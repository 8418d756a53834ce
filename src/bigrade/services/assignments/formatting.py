"""An assignment's state as text, for `bigrade status`."""

import shlex
import textwrap

from bigrade.services.assignments.status import AssignmentStatus
from bigrade.services.assignments.workflow import choose_next_step, list_stages


def format_status(status: AssignmentStatus) -> list[str]:
    step, reason = choose_next_step(status)
    if not status.is_active:
        state = "removed" if status.dates.is_removed else "vanished"
        return [f"{status.assignment} ({state})", f"  {reason}"]
    lines = [status.assignment]
    lines += [f"  {stage.name:<12} {stage.state}" for stage in list_stages(status)]
    lines += [textwrap.indent(problem, "    ") for problem in status.problems]
    lines.append(f"  {reason}")
    if step == "review":
        lines.append("  Next: the Review page")
    elif step:
        command = "grade" if step == "regrade" else step
        lines.append(f"  Next: bigrade {command} {shlex.quote(status.assignment)}")
    return lines
