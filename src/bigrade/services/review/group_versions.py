"""The hidden `version` of a form about groups, which records what its page showed.

It is self-contained, so that it outlasts a restart of the service.
"""

from collections.abc import Iterable
from typing import NamedTuple

from bigrade.gradebook import compute_short_hash

_TOKEN_LENGTH = 12
_STATE_END = 1 + _TOKEN_LENGTH


class GroupVersion(NamedTuple):
    member_tokens: frozenset[str]  # each identifies an answer and its automatic score
    state_token: str  # identifies the members' marks and offers
    is_about_behaviour: bool  # False if the members share a mark that was not a group's

    def encode(self) -> str:
        prefix = "b" if self.is_about_behaviour else "i"
        return prefix + self.state_token + join_tokens(self.member_tokens)


def decode_group_version(text: str) -> GroupVersion:
    """Invert `GroupVersion.encode`. Any other text gives a version that matches no group."""
    return GroupVersion(split_tokens(text[_STATE_END:]), text[1:_STATE_END], text[:1] == "b")


def compute_token(text: str) -> str:
    return compute_short_hash(text)[:_TOKEN_LENGTH]


def join_tokens(tokens: Iterable[str]) -> str:
    return "".join(sorted(tokens))


def split_tokens(text: str) -> frozenset[str]:
    starts = range(0, len(text), _TOKEN_LENGTH)
    return frozenset(text[start : start + _TOKEN_LENGTH] for start in starts)
