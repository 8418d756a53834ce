"""Finds the unanswered questions in a notebook's namespace."""

import dis
import inspect
from collections.abc import Mapping

Namespace = Mapping[str, object]


def is_answered(namespace: Namespace, name: str) -> bool:
    """Return whether `name` is neither a stub nor blank. Nothing is called, so nothing can hang."""
    answer = namespace.get(name)
    if isinstance(answer, str):
        return bool(answer.strip())
    if inspect.isfunction(answer):
        # The compiler drops unreachable code, so a `raise` left below a `return` does not count.
        instructions = list(dis.get_instructions(answer))
        has_return = any(instruction.opname.startswith("RETURN") for instruction in instructions)
        return has_return or not any(
            instruction.argval == "NotImplementedError" for instruction in instructions
        )
    return answer is not None and answer is not Ellipsis


def ready(namespace: Namespace, *names: str) -> bool:
    """Guard a demo cell: return whether all `names` are answered, and print any that are not."""
    missing = [name for name in names if not is_answered(namespace, name)]
    if missing:
        print(f"Still to write: {', '.join(missing)}. Then run that cell, and this one again.")
    return not missing


def what_is_left(namespace: Namespace, *names: str) -> None:
    """Print which of the questions `names` are answered. Correctness is not checked."""
    unanswered = [name for name in names if not is_answered(namespace, name)]
    for name in names:
        print(f"{'✗ to do   ' if name in unanswered else '✓ answered'}  {name}")
    if unanswered:
        progress = f"{len(unanswered)} of {len(names)}"
        print(f"\n{progress} left to do. An answer counts once its cell has run.")
    else:
        print("\nEach of these has an answer. Save the notebook and validate it before you submit.")
