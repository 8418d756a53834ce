"""Maintains `In`, `_i` and the execution count, as a kernel does for each cell.

IPython's own methods pass through traitlets and a database cache. After each fork, the pages that
they touch would be copied again, which costs more than most cells do.
"""

import re
from typing import Any

_RECENT_INPUTS = ("_i", "_ii", "_iii")


class InputHistory:
    def __init__(self, shell: Any) -> None:
        self._shell, self._namespace, self._traits = shell, shell.user_ns, shell._trait_values
        self._translated: list[str] = shell.history_manager.input_hist_parsed  # `In`
        self._raw: list[str] = shell.history_manager.input_hist_raw

    def record_input(self, source: str, python_source: str) -> None:
        raw, namespace, count = self._raw, self._namespace, self._traits["execution_count"]
        for age, name in enumerate(_RECENT_INPUTS, 1):
            namespace[name] = raw[-age] if age <= len(raw) else ""
        self._translated.append(python_source.rstrip("\n"))
        raw.append(source.rstrip("\n"))
        namespace[f"_i{count}"] = raw[-1]
        self._traits["execution_count"] = count + 1

    def clear(self) -> None:
        """Forget all inputs and outputs."""
        del self._translated[1:], self._raw[1:]
        self._shell.displayhook.flush()
        self._shell.push(dict.fromkeys(("_", "__", "___"), ""), interactive=False)
        self._shell.execution_count = 1
        for name in [name for name in self._namespace if re.fullmatch(r"_i(i*|\d+)", name)]:
            del self._namespace[name]
