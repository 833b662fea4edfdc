"""A script's tokens to its statements, with procedural control flow taken away."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..dialects import Dialect, word_set
from ..limits import SKIMMED_TOKENS, LimitExceeded
from .cursor import find, key_at
from .lexer import BATCH_END, BROKEN, STRING, WORD, Token, tokenize
from .tsql_batches import separate_statements

_ROUTINES = word_set("PROCEDURE PROC FUNCTION TRIGGER EVENT TASK PACKAGE")
_NOT_ROUTINES = word_set("TABLE VIEW INDEX SCHEMA DATABASE SEQUENCE AS (")
_TRANSACTION_WORDS = word_set(
    "TRANSACTION TRAN WORK IMMEDIATE DEFERRED EXCLUSIVE ISOLATION READ NAME DISTRIBUTED"
)
_CONTROL_ENDS = word_set("IF LOOP WHILE REPEAT FOR")
_MAX_QUOTED_BLOCKS = 3


class Piece(NamedTuple):
    """A statement, or the part of a control structure that may hold a query."""

    tokens: list[Token]
    role: Literal["statement", "condition", "loop", "declaration", "routine"] = "statement"
    in_block: bool = False
    conditional: bool = False


def split_script(tokens: list[Token], dialect: Dialect) -> Iterator[Piece]:
    return _Splitter(dialect, 0).pieces(tokens)


def _defines_routine(tokens: list[Token], start: int) -> bool:
    if tokens[start].key not in ("CREATE", "ALTER"):
        return False
    for index in range(start + 1, min(start + 12, len(tokens))):
        if tokens[index].key in _ROUTINES:
            return key_at(tokens, index + 1) != "TABLE"  # Snowflake's EVENT TABLE
        if tokens[index].key in _NOT_ROUTINES:
            break
    return False


def _opens_block(tokens: list[Token], begin: int) -> bool:
    following = key_at(tokens, begin + 1)
    return begin + 1 < len(tokens) and following != ";" and following not in _TRANSACTION_WORDS


class _Splitter:
    def __init__(self, dialect: Dialect, quoted_blocks: int) -> None:
        self.dialect = dialect
        self.quoted_blocks = quoted_blocks
        self.blocks: list[bool] = []  # for each open BEGIN, whether what follows may not run
        self.branches = 0
        self.guarded = False  # T-SQL: the next statement belongs to an IF, ELSE or WHILE
        self.declaring = False
        self.prepared: dict[str, list[Token]] = {}

    def pieces(self, tokens: list[Token]) -> Iterator[Piece]:
        if self.dialect.name == "tsql":
            tokens = separate_statements(tokens)
        start = 0
        while start < len(tokens):
            if _defines_routine(tokens, start):
                end, is_closed = self._end_of_routine(tokens, start)
                yield Piece(tokens[start:end] + ([] if is_closed else [Token(BROKEN, "")]), "routine")
            else:
                end = start
                while end < len(tokens) and tokens[end].key != ";":
                    end += 1
                yield from self._peel(tokens[start:end])
            start = end + 1

    def _end_of_routine(self, tokens: list[Token], start: int) -> tuple[int, bool]:
        """A routine's body is stored, not run. One that never closes may have taken in other statements."""
        depth, awaits_body = 0, False
        is_package = any(token.key == "PACKAGE" for token in tokens[start : start + 5])
        whole_batch = self.dialect.name == "tsql" or is_package
        for index in range(start, len(tokens)):
            key = tokens[index].key
            if tokens[index].kind == BATCH_END:
                return index, True
            if key == "DECLARE" or (self.dialect.name == "oracle" and key in ("IS", "AS")):
                awaits_body |= not depth
            elif key == "BEGIN" and _opens_block(tokens, index):
                depth, awaits_body = depth + 1, False
            elif key == "CASE" and tokens[index - 1].key != "END":
                depth += 1
            elif key == "END" and key_at(tokens, index + 1) not in _CONTROL_ENDS:
                depth -= 1
            elif key == ";" and depth <= 0 and not awaits_body and not whole_batch:
                return index, True
        return len(tokens), whole_batch or (depth <= 0 and not awaits_body)

    def _piece(
        self, tokens: list[Token], role: Literal["statement", "condition", "loop", "declaration"]
    ) -> Piece:
        conditional = self.guarded or self.branches > 0 or (bool(self.blocks) and self.blocks[-1])
        return Piece(tokens, role, bool(self.blocks), conditional)

    def _peel(self, tokens: list[Token]) -> Iterator[Piece]:
        """Take the control words off the front of the text between two semicolons."""
        at = 0
        while at < len(tokens):
            key = tokens[at].key
            if key == "<" and key_at(tokens, at + 1) == "<":
                at += 5
            elif tokens[at].kind == WORD and key_at(tokens, at + 1) == ":":
                at += 2
            elif key == "BEGIN" and _opens_block(tokens, at):
                at = self._open_block(tokens, at + 1)
            elif key == "END" and (self.blocks or self.branches or key_at(tokens, at + 1) in _CONTROL_ENDS):
                self._close(key_at(tokens, at + 1))
                return
            elif key == "DECLARE" and self._has_declare_sections():
                self.declaring = True
                at += 1
            elif self.declaring or key == "DECLARE":
                yield self._piece(tokens[at + (key == "DECLARE") :], "declaration")
                return
            elif key in ("ELSE", "LOOP", "REPEAT", "EXCEPTION"):
                self.branches += key in ("LOOP", "REPEAT")
                self.guarded = self.dialect.name == "tsql"
                if key == "EXCEPTION" and self.blocks:
                    self.blocks[-1] = True
                at += 1
            elif key in ("IF", "ELSIF", "ELSEIF", "WHEN", "CASE", "WHILE", "FOR", "FOREACH", "UNTIL"):
                end = find(tokens, ("THEN", "LOOP", "DO"), at + 1)
                yield self._piece(tokens[at:end], "loop" if key == "FOR" else "condition")
                if self.dialect.name == "tsql":
                    self.guarded = True
                elif key == "UNTIL":
                    self._close("REPEAT")
                else:
                    self.branches += key not in ("ELSIF", "ELSEIF", "WHEN")
                at = end + 1
            else:
                yield from self._statement(tokens[at:] if at else tokens)
                self.guarded = False
                return

    def _has_declare_sections(self) -> bool:
        in_plpgsql = self.quoted_blocks > 0 and self.dialect.name in ("postgres", "redshift")
        return in_plpgsql or self.dialect.name in ("oracle", "snowflake")

    def _open_block(self, tokens: list[Token], at: int) -> int:
        inherited = self.guarded or (bool(self.blocks) and self.blocks[-1])
        self.blocks.append(inherited or key_at(tokens, at) == "CATCH")
        self.declaring = self.guarded = False
        while key_at(tokens, at) in ("TRY", "CATCH", "NOT", "ATOMIC"):
            at += 1
        return at

    def _close(self, what: str) -> None:
        if what in _CONTROL_ENDS or what == "CASE":
            self.branches = max(0, self.branches - 1)
        elif self.blocks:
            self.blocks.pop()

    def _statement(self, tokens: list[Token]) -> Iterator[Piece]:
        body = _quoted_block(tokens)
        if body is not None and self.quoted_blocks < _MAX_QUOTED_BLOCKS:
            inner, whole = tokenize(body, self.dialect)
            yield from _Splitter(self.dialect, self.quoted_blocks + 1).pieces(
                inner if whole else inner[: SKIMMED_TOKENS + 1]
            )
            if not whole:
                raise LimitExceeded
            return
        yield self._piece(self._as_run(tokens), "statement")

    def _as_run(self, tokens: list[Token]) -> list[Token]:
        """EXECUTE stands for the statement that a PREPARE in this text spelt out."""
        name = tokens[1].text.lower() if len(tokens) > 1 else ""
        if tokens[0].key == "PREPARE":
            body = tokens[find(tokens, ("AS", "FROM")) + 1 :]
            self.prepared[name] = body if body and body[0].kind == WORD else []
        return (tokens[0].key == "EXECUTE" and self.prepared.get(name)) or tokens


def _quoted_block(tokens: list[Token]) -> str | None:
    """The text of a DO block, or of Snowflake's counterpart, EXECUTE IMMEDIATE $$...$$."""
    if tokens[0].key == "DO":
        language = find(tokens, ("LANGUAGE",))
        if language + 1 < len(tokens) and tokens[language + 1].text.lower() != "plpgsql":
            return None
        return next((t.text for t in tokens if t.kind == STRING and t.text.lower() != "plpgsql"), None)
    if [token.key for token in tokens[:4]] == ["EXECUTE", "IMMEDIATE", "$$"]:
        return tokens[2].text
    return None
