"""A recursive-descent parser for typed answers. Nothing outside this grammar is ever evaluated.

sum     = product (("+" | "-") product)*
product = signed (("*" | "/") signed | power)*        a bare power is an implicit product
signed  = ("+" | "-")* power
power   = atom "%"? ("^" signed)?
atom    = number | name | "(" sum ")" | function ("^" number)? atom
"""

from collections.abc import Sequence
from typing import NamedTuple

from bigrade.hand.tokens import Token, UnreadableAnswerError, tokenise_expression

MAX_DEPTH = 30


class Node(NamedTuple):
    """A number, a symbol or a constant, or an operation on other nodes."""

    kind: str
    text: str = ""
    operands: tuple["Node", ...] = ()


def parse_expression(text: str, symbols: Sequence[str] = (), allow_ambiguity: bool = False) -> Node:
    """Parse normalised `text`. With `allow_ambiguity`, `a/b c` is `(a/b)*c` and not an error."""
    parser = _Parser(tokenise_expression(text, symbols), allow_ambiguity)
    tree = parser.parse_sum()
    if parser.next_token.kind != "end":
        raise parser.create_syntax_error()
    return tree


def _create_operation(operation: str, *operands: Node) -> Node:
    return Node("operation", operation, operands)


class _Parser:
    def __init__(self, tokens: list[Token], allow_ambiguity: bool) -> None:
        self.allow_ambiguity = allow_ambiguity
        self.tokens = tokens[::-1]
        self.depth = 0
        self.ambiguity = ""  # why an implicit product would be ambiguous at this point
        self.has_bare_exponent = False  # the last power was like e^2, without brackets

    @property
    def next_token(self) -> Token:
        return self.tokens[-1]

    def is_next_sign(self, *signs: str) -> bool:
        return self.next_token.kind == "sign" and self.next_token.text in signs

    def accept_sign(self, *signs: str) -> str:
        return self.tokens.pop().text if self.is_next_sign(*signs) else ""

    def create_syntax_error(self) -> UnreadableAnswerError:
        if self.next_token.kind == "end":
            return UnreadableAnswerError("it stops short: a number or a closing bracket is missing")
        return UnreadableAnswerError(f"{self.next_token.text!r} is out of place")

    def parse_sum(self) -> Node:
        tree = self.parse_product()
        while sign := self.accept_sign("+", "-"):
            tree = _create_operation(sign, tree, self.parse_product())
        return tree

    def parse_product(self) -> Node:
        tree, sign = self.parse_signed(), ""
        while True:
            if self.is_next_sign("*", "/"):
                sign = self.accept_sign("*", "/")
                tree = _create_operation(sign, tree, self.parse_signed())
            elif self.is_next_sign("(") or self.next_token.kind not in ("sign", "end"):
                self.validate_implicit_product(after_division=sign == "/")
                tree = _create_operation("*", tree, self.parse_power())
            else:
                return tree

    def validate_implicit_product(self, after_division: bool) -> None:
        if self.next_token.kind == "number":
            raise UnreadableAnswerError(
                f"a sign such as * or ^ is missing before {self.next_token.text}"
            )
        if self.allow_ambiguity:
            return
        if after_division:
            raise UnreadableAnswerError("a/b c could be a/(b*c) or (a/b)*c: add brackets")
        if self.ambiguity:
            raise UnreadableAnswerError(self.ambiguity)
        if self.has_bare_exponent and not (self.next_token.follows_space or self.is_next_sign("(")):
            raise UnreadableAnswerError("e^2z could be e^(2*z) or (e^2)*z: add brackets")

    def parse_signed(self) -> Node:
        is_negative = False
        while sign := self.accept_sign("+", "-"):
            is_negative ^= sign == "-"
        return (
            _create_operation("negate", self.parse_power()) if is_negative else self.parse_power()
        )

    def parse_power(self) -> Node:
        self.increase_depth()
        tree = self.parse_atom()
        if self.accept_sign("%"):
            tree = _create_operation("/", tree, Node("number", "100"))
        if self.accept_sign("^"):
            if self.ambiguity and not self.allow_ambiguity:
                raise UnreadableAnswerError(self.ambiguity)
            is_bare_exponent = tree.kind in ("number", "constant") and not self.is_next_sign("(")
            tree = _create_operation("^", tree, self.parse_signed())
            self.has_bare_exponent = is_bare_exponent
        self.depth -= 1
        return tree

    def increase_depth(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise UnreadableAnswerError(f"it is nested more than {MAX_DEPTH} deep")

    def parse_atom(self) -> Node:
        if self.next_token.kind == "function":
            return self.parse_call(self.tokens.pop().text)
        if self.accept_sign("("):
            tree = self.parse_sum()
            if not self.accept_sign(")"):
                raise self.create_syntax_error()
        elif self.next_token.kind in ("number", "symbol", "constant"):
            tree = Node(*self.tokens.pop()[:2])
        else:
            raise self.create_syntax_error()
        self.ambiguity, self.has_bare_exponent = "", False
        return tree

    def parse_call(self, function: str) -> Node:
        self.increase_depth()
        if function == "frac":
            tree = _create_operation("/", self.parse_atom(), self.parse_atom())
        else:
            exponent = self.parse_atom() if self.accept_sign("^") else None
            if exponent and not exponent.text.isdigit():
                raise UnreadableAnswerError(
                    f"{function}^ takes a whole number: write {function}(x)^y"
                )
            is_bracketed = self.is_next_sign("(")
            if self.next_token.kind in ("sign", "end") and not is_bracketed:
                raise UnreadableAnswerError(f"{function} needs its argument: write {function}(...)")
            tree = _create_operation(function, self.parse_atom())
            tree = _create_operation("^", tree, exponent) if exponent else tree
            if not is_bracketed:
                self.ambiguity = (
                    f"it is not clear how far {function} reaches: write {function}(...)"
                )
        self.depth -= 1
        return tree
