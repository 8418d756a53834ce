"""The encoding of the JSON files that graders add to a release."""

import json
from typing import Any


def encode_json_file(value: Any) -> bytes:
    return f"{json.dumps(value, ensure_ascii=False, allow_nan=False)}\n".encode()
