"""Rewrites valid query syntax that sqlglot rejects or misreads into syntax with the same lineage."""

from __future__ import annotations

from collections.abc import Callable

from ..dialects import Dialect
from .cursor import closing, key_at
from .lexer import PARAMETER, STRING, Token, tokenize, words

# A rule looks at the token at an index. It returns what replaces the tokens from there up to an end.
Rewrite = tuple[list[Token], int] | None
Rule = Callable[[list[Token], int, Dialect], Rewrite]


def simplified(tokens: list[Token], dialect: Dialect) -> list[Token]:
    return _apply(tokens, dialect, _RULES)


def with_literal_names(tokens: list[Token], dialect: Dialect) -> list[Token]:
    """`IDENTIFIER('db.t')` as the name itself, wherever in a statement it is."""
    if dialect.name not in ("snowflake", "databricks", "spark"):
        return tokens
    return _apply(tokens, dialect, {"IDENTIFIER": _literal_name, "TABLE": _literal_name})


def _apply(tokens: list[Token], dialect: Dialect, rules: dict[str, Rule]) -> list[Token]:
    result: list[Token] = []
    copied = 0
    for index, token in enumerate(tokens):
        rule = rules.get(token.key)
        if rule and index >= copied and (rewrite := rule(tokens, index, dialect)):
            result += tokens[copied:index] + rewrite[0]
            copied = rewrite[1]
    return result + tokens[copied:] if copied else tokens


def _literal_name(tokens: list[Token], index: int, dialect: Dialect) -> Rewrite:
    if key_at(tokens, index + 1) != "(":
        return None
    if key_at(tokens, index + 3) == ")" and tokens[index + 2].kind == STRING:
        name, _ = tokenize(tokens[index + 2].text, dialect)
        if name:
            name[0].spaced = True
            return name, index + 4
    if tokens[index].key == "IDENTIFIER" or (key_at(tokens, index + 3) == ")" and not tokens[index + 2].key):
        return [Token(PARAMETER, "?")], closing(tokens, index + 1) + 1
    return None


def _table_query(tokens: list[Token], index: int, _: Dialect) -> Rewrite:
    """`TABLE t` is short for `SELECT * FROM t`."""
    before = key_at(tokens, index - 1)
    begins = index == 0 or before in ("(", ")", "UNION", "ALL", "EXCEPT", "INTERSECT", "DISTINCT")
    return (words("SELECT * FROM"), index + 1) if begins and key_at(tokens, index + 1) != "(" else None


def _table_hint(tokens: list[Token], index: int, dialect: Dialect) -> Rewrite:
    """WITH (NOLOCK) and the like, but not the columns of OPENJSON(...) WITH (...)."""
    is_hint = key_at(tokens, index + 1) == "(" and index > 0 and tokens[index - 1].key not in (")", "(")
    if is_hint and dialect.name in ("tsql", "spark", "databricks"):
        return [], closing(tokens, index + 1) + 1
    return None


_RULES: dict[str, Rule] = {
    "WITH": _table_hint,
    "TABLE": _table_query,
}
