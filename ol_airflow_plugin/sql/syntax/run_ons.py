"""Finds a write that has run into the statement before it, whose reader would pass over it."""

from __future__ import annotations

import re

from ..dialects import word_set
from .cursor import top_level
from .lexer import Token

_VERBS = word_set("INSERT REPLACE MERGE DELETE UPDATE TRUNCATE CREATE ALTER DROP COPY")
_HOLD_A_STATEMENT = word_set("WITH FROM EXPLAIN DESC DESCRIBE PREPARE FORALL")
# After these, CREATE TABLE and DROP TABLE name a privilege or a member.
_NAME_PRIVILEGES = word_set("GRANT REVOKE DENY SHOW AUDIT NOAUDIT PUBLICATION EXTENSION SHARE")
# What a stored statement follows, as in CREATE PIPE ... AS and CREATE RULE ... DO.
_BEFORE_A_BODY = word_set("AS DO ALSO INSTEAD THEN")
_CHANGES_ROWS = (
    r"INSERT (?:IGNORE |OR \w+ )?(?:INTO|OVERWRITE|ALL|FIRST) |(?:REPLACE|MERGE|COPY) INTO (?!TABLE )"
    r"|DELETE FROM |UPDATE \S+ (?:[.-] (?:\S+ )??)*(?:AS )?(?:\S+ )?SET "
)
_CHANGES_TABLES = (
    r"(?:CREATE (?:OR REPLACE )?(?:TEMP\w* |MATERIALIZED |TRANSIENT )?|ALTER |DROP |TRUNCATE )"
    r"(?:TABLE|VIEW) \S"
)
_ROW_WRITE = re.compile(_CHANGES_ROWS)
_ANY_WRITE = re.compile(f"{_CHANGES_ROWS}|{_CHANGES_TABLES}")


def runs_into_a_write(tokens: list[Token]) -> bool:
    if not tokens or tokens[0].key in _HOLD_A_STATEMENT or _VERBS.isdisjoint([t.key for t in tokens[1:]]):
        return False
    keys = [key or "?" for _, key in top_level(tokens)]
    if keys[0] == "REVOKE":  # REVOKE DELETE FROM someone
        return False
    is_about_privileges = not _NAME_PRIVILEGES.isdisjoint(keys[:12])
    write = _ROW_WRITE if is_about_privileges else _ANY_WRITE
    return any(
        key in _VERBS
        and keys[index - 1] not in _BEFORE_A_BODY
        and keys[index - 1] != "OR"
        and write.match(" ".join(keys[index : index + 12]) + " ")
        for index, key in enumerate(keys)
        if index
    )
