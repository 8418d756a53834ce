"""Describes why a result is stale, given its assignment's registered spec digest."""

# Followed by an error message, this is registered while the spec cannot be loaded. No result has
# such a digest, so every total is held.
SPEC_ERROR_PREFIX = "error: "


def describe_staleness(spec_digest: str | None) -> str:
    """Return the note on a total that is held as stale."""
    if spec_digest and spec_digest.startswith(SPEC_ERROR_PREFIX):
        error = spec_digest.removeprefix(SPEC_ERROR_PREFIX)
        return f"its tests cannot be loaded: {error.partition('. ')[0].rstrip('.')}"
    return "older tests graded it: run `bigrade grade`"
