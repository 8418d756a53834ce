"""Collects what a cell prints and displays, up to a limit that is applied as it is written."""

import base64
import io
import os
from contextlib import suppress
from typing import Any

from bigrade.sandbox.protocol.outputs import (
    IMAGE_TYPES,
    MARKUP_TYPES,
    MAX_IMAGE_BYTES,
    MAX_OUTPUTS,
    Output,
)


class OutputCapture(io.RawIOBase):
    """The raw stream under `sys.stdout`. The layers above it are C, so printing stays cheap."""

    def __init__(self, max_bytes: int) -> None:
        self.stream = io.TextIOWrapper(io.BufferedWriter(self), "utf-8", "replace")
        self.stream.close = self.stream.flush  # type: ignore[method-assign]  # later cells need it
        self._max_bytes = self._remaining_bytes = max_bytes
        self._remaining_image_bytes = MAX_IMAGE_BYTES
        self._printed = b""
        self._outputs: list[Output] = []

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        self._printed += data[: max(self._remaining_bytes, 0)]
        self._remaining_bytes -= len(data)
        return len(data)

    def add_display(self, bundle: dict[str, Any]) -> None:
        """Keep the plain text of `bundle` and its preferred rich representation."""
        self._flush_printed()
        text = str(bundle.get("text/plain", "")).encode(errors="replace")
        truncated_text = text[: max(self._remaining_bytes, 0)].decode(errors="ignore")
        self._remaining_bytes -= len(text)
        mime_type, data = _select_representation(bundle)
        if mime_type in IMAGE_TYPES:
            self._remaining_image_bytes -= len(data)
            data = data if self._remaining_image_bytes >= 0 else b""
        else:
            # One excess byte makes `_limit_markup` reject it.
            data = data[: max(self._remaining_bytes, 0) + 1]
        self._add_output(Output(truncated_text, mime_type=mime_type, data=data))

    def pop_outputs(self) -> list[Output]:
        """Return the outputs of the cell that has just run, and reset the text limit."""
        self._flush_printed()
        outputs, self._outputs = list(map(self._limit_markup, self._outputs)), []
        if self._remaining_bytes < 0:
            notice = f"\n[Output cut at {self._max_bytes >> 10} KB.]\n"
            outputs.append(Output(notice, is_printed=True))
        self._remaining_bytes = self._max_bytes
        return outputs

    def _limit_markup(self, output: Output) -> Output:
        """Fit markup in the bytes that plain text has left, so it never displaces printed text."""
        if output.mime_type not in MARKUP_TYPES:
            return output
        if len(output.data) <= self._remaining_bytes:
            self._remaining_bytes -= len(output.data)
            return output
        text = output.get_fallback_text(self._remaining_bytes)
        if text != output.text:
            self._remaining_bytes = -1
        return Output(text)

    def _flush_printed(self) -> None:
        if not self.closed:
            self.stream.flush()
        self._add_output(Output(self._printed.decode(errors="ignore"), is_printed=True))
        self._printed = b""

    def _add_output(self, output: Output) -> None:
        if (output.text or output.data) and len(self._outputs) < MAX_OUTPUTS - 1:
            self._outputs.append(output)


def _select_representation(bundle: dict[str, Any]) -> tuple[str, bytes]:
    """Return the MIME type and bytes of the first valid rich entry of `bundle`, if any."""
    for mime_type in (*IMAGE_TYPES, *MARKUP_TYPES):
        value = bundle.get(mime_type)
        if isinstance(value, str):
            is_base64 = mime_type in IMAGE_TYPES and mime_type != "image/svg+xml"
            with suppress(ValueError):
                value = base64.b64decode(value) if is_base64 else value.encode(errors="replace")
        if isinstance(value, bytes) and value:
            return mime_type, value
    return "", b""


def open_null_stream() -> io.TextIOWrapper:
    """Return a stream that discards text without encoding it."""
    stream = open(os.devnull, "w")  # noqa: PTH123, SIM115 - open for as long as the process lives
    stream.write = len  # type: ignore[method-assign]
    return stream
