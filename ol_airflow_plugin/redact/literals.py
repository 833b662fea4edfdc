"""Replaces the literals of SQL text. It needs no parser, so SQL that does not parse is covered too."""

from __future__ import annotations

import re

_BACKSLASH_ESCAPES = frozenset(
    ("bigquery", "clickhouse", "databricks", "hive", "mariadb", "mysql", "redshift", "snowflake", "spark")
)
_DOUBLE_QUOTED_STRINGS = frozenset(("bigquery", "databricks", "hive", "mariadb", "mysql", "spark"))
_HASH_COMMENTS = frozenset(("bigquery", "mariadb", "mysql"))


def replace_literals(sql: str, dialect: str | None) -> str:
    """`sql` with `?` for each string and number, and without comments, which may hold values too."""
    dialect = (dialect or "").lower()
    escapes = dialect in _BACKSLASH_ESCAPES
    strings = [
        r"(?<!\w)[eE]" + _quoted("'", escapes=True),
        r"(?:(?<!\w)(?:[nNxXbBrR]|[uU]&))?" + _quoted("'", escapes),
        r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w{0,32})?)\$.*?(?:\$(?P=tag)\$|\Z)",
        r"(?<![\w$:?])(?:0[xX][0-9a-fA-F]+|\d[\d_]*(?:\.\d*)?(?:[eE][+-]?\d+)?|\.\d+)(?!\w)",
    ]
    names = [r"`[^`]*`"]
    comments = [r"--[^\n]*", r"/\*.*?(?:\*/|\Z)"]
    (strings if dialect in _DOUBLE_QUOTED_STRINGS else names).append(_quoted('"', escapes))
    if dialect in _HASH_COMMENTS:
        comments.append(r"#[^\n]*")
    if dialect == "bigquery":
        strings[:0] = [r"'''.*?(?:'''|\Z)", r'""".*?(?:"""|\Z)']
    elif dialect == "oracle":
        strings.insert(0, r"(?<!\w)[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<end>.).*?(?P=end))'")
    elif dialect in ("tsql", "mssql"):
        names.append(r"\[[^\]]{0,256}\]")
    pattern = f"(?s)(?P<name>{'|'.join(names)})|(?P<comment>{'|'.join(comments)})|{'|'.join(strings)}"
    return re.sub(pattern, lambda found: found["name"] or (" " if found["comment"] else "?"), sql)


def replace_quoted(message: str) -> str:
    """An error message without the values that a database quotes from a statement."""
    message = re.sub(r"(?m)^(\s*LINE \d+: )(.*)$", _replace_in_excerpt, message)
    message = re.sub(r"(?s)(\[SQL: )(.*?)(?=\]\n|\]\Z|\Z)", _replace_in_excerpt, message)
    message = re.sub(r"\)=\(.*\)", ")=(?)", message)
    message = re.sub(r'(?m)(?<=: )"[^"\n]*"$', "?", message)
    return re.sub(r"(?<!\w)'(?:[^'\n]|'')*'", "?", message)


def _replace_in_excerpt(found: re.Match[str]) -> str:
    # An excerpt that starts mid-statement may start inside a literal.
    return found[1] + ("..." if found[2].startswith("...") else replace_literals(found[2], None))


def _quoted(quote: str, escapes: bool) -> str:
    body = rf"[^{quote}\\]|\\.|{quote}{quote}" if escapes else f"[^{quote}]|{quote}{quote}"
    return rf"{quote}(?:{body})*(?:{quote}|\\?\Z)"
