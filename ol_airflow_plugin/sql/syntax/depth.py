"""Measures how deeply SQL nests, and gives sqlglot's recursive parser the room for it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

import sqlglot.parser

from ..dialects import word_set
from ..limits import MAX_NESTING
from .cursor import CLOSERS, OPENERS
from .lexer import Token

T = TypeVar("T")

_PREFIXES = word_set("NOT - + ~ ! @ PRIOR INTERVAL BINARY SELECT WITH FROM LATERAL DISTINCT")
# sqlglot reads the inside of these twice, as a type and as a call, so each counts as several levels.
_STRUCTS = word_set("STRUCT OBJECT NESTED TUPLE ROW")
_STRUCT_LEVELS = 9
# sqlglot descends through about 25 calls for each level of nesting.
_FRAMES_PER_LEVEL = 40
_SHALLOW = 12
_IS_COMPILED = not (sqlglot.parser.__file__ or "").endswith((".py", ".pyc"))
_SAFE_TOKENS = 1000
_STACK_PAGE = 16 * 1024
_STACK_BYTES_PER_TOKEN = 4096

_lock = threading.RLock()


def nesting(tokens: list[Token]) -> int:
    """How deep a parser must recurse: brackets, CASE, runs of prefix operators, and joins without ON."""
    depth = deepest = prefixes = joins = 0
    opened: list[int] = []
    before = ""
    for token in tokens:
        key = token.key
        prefixes = prefixes + 1 if key in _PREFIXES else 0
        if key in OPENERS or key == "CASE":
            opened.append(_STRUCT_LEVELS if before in _STRUCTS else 1)
            depth += opened[-1]
        elif (key in CLOSERS or key == "END") and opened:
            depth -= opened.pop()
        elif key == "JOIN":
            joins += before not in ("CROSS", "NATURAL", "ARRAY")
        elif key in ("ON", "USING"):
            joins = 0
        if depth + prefixes + joins > deepest:
            deepest = depth + prefixes + joins
        before = key
    return deepest


@contextmanager
def room_to_recurse(depth: int) -> Iterator[None]:
    """Python's default limit would stop sqlglot at about 40 levels, which generated SQL reaches."""
    if depth <= _SHALLOW:
        yield
        return
    with _lock:
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(before + min(depth, MAX_NESTING) * _FRAMES_PER_LEVEL)
        try:
            yield
        finally:
            sys.setrecursionlimit(before)


def with_stack_for(tokens: int, parse: Callable[[], T]) -> T:
    """The compiled parser has no recursion limit, so its stack must be able to take any text of this size."""
    if not _IS_COMPILED or tokens <= _SAFE_TOKENS:
        return parse()
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(parse())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
    with _lock:
        before = threading.stack_size((tokens * _STACK_BYTES_PER_TOKEN // _STACK_PAGE + 512) * _STACK_PAGE)
        try:
            thread.start()
        finally:
            threading.stack_size(before)
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
