"""What can be told of a statement in microseconds, on the task's own path, without parsing it."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

# Past this size a text is compared as it is.
_MAX_SHAPED = 1_000_000
_MAX_CACHED = 4_096

_FLAGS = re.IGNORECASE | re.DOTALL
_PREAMBLE = re.compile(r"(?:[\s(;\ufeff]+|--[^\n]*|/\*.*?\*/)*", _FLAGS)
_WORD = re.compile(r"\w*")
_ROWS = re.compile(r"(?:insert|replace)\b[^'();]{0,500}?(?:\([^'();]*\)\s*)?\bvalues\s*(?=\()", _FLAGS)
_ROW_PIECE = re.compile(r"'[^']*'|[()]")
_LITERAL = re.compile(
    r"""(?P<name>"[^"]*"|`[^`]*`
        |\b(?:from|join|outfile|dumpfile|immediate
            |(?:read_\w+|\w+_scan|identifier|table|s3|file|url|set_config)\s*\()\s*(?:\[[^\[\]]*\]|'[^']*'))
    |(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?:\be)?'[^']*(?:''[^']*)*(?:'|\Z)
    |(?<![\w.$:-])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?(?![\w.])
    |%\(\w+\)s""",
    _FLAGS | re.VERBOSE,
)
_OTHER_VALUE = re.compile(r"%s|\b(?:null|true|false)\b", _FLAGS)
_VALUE_LIST = re.compile(r"\?(?:::\w+)?(?:\s*,\s*\?(?:::\w+)?)*")
_ROW_LIST = re.compile(r"\(\?\)(?:\s*,\s*\(\?\))+")
_LATER_VERB = re.compile(r";[\s(]*(\w+)")
_CONTROL = re.compile(
    r"""(?:(?P<begin>begin(?:\s+(?:work|tran\w*|deferred|immediate|exclusive|isolation|read)\b[\w\s,]*)?
            |start\s+transaction\b[\w\s,]*)
        |(?:rollback(?:\s+(?:work|tran\w*))?\s+to(?:\s+savepoint)?)\s+(?P<rollback_to>[^\s;]+)
        |(?:savepoint|save\s+tran\w*)\s+(?P<savepoint>[^\s;]+)
        |release(?:\s+savepoint)?\s+(?P<release>[^\s;]+)
        |(?P<commit>(?:commit|end)(?:\s+(?:work|tran\w*))?)
        |(?P<rollback>(?:rollback|abort)(?:\s+(?:work|tran\w*))?))[\s;]*""",
    _FLAGS | re.VERBOSE,
)
_CONTROL_IN_SCRIPT = re.compile(
    r"(?:\A|;)\s*(commit|rollback|begin|start)(?:\s+(?:work|tran\w*))?\s*(?=;|\Z)", _FLAGS
)
_TUNING = re.compile(r"alter\s+session\s+set\s+(?!current_schema)[^;]{1,300};?\s*", _FLAGS)
_SWITCH = re.compile(r"(?:\A|;)\s*(?:use\s|set\s+schema\b)|\bsearch_path\b|\bcurrent_schema\s*=", _FLAGS)
_TEMPORARY = re.compile(
    r"\b(?:create|into)\s+(?:\w+\s+){0,3}?(?:(?:temp|temporary|volatile)\b|#)|\Aattach\b", _FLAGS
)
_SOURCE = re.compile(r"""\b(?:from|join)\s+([\w."`\[\]$'/]+)(\s*\()?""", _FLAGS)
_SYSTEM = re.compile(
    r"(?:^|\.)(?:information_schema|pg_catalog|performance_schema|sys)\.|(?:^|\.)sqlite_\w+$", _FLAGS
)

_DATA_VERBS = frozenset({"select", "with", "insert", "replace", "update", "delete", "merge", "call", "exec"})
_INSPECTING_VERBS = frozenset({"pragma", "show", "describe", "desc"})
_DEFINING_VERBS = frozenset({"create", "alter", "drop", "rename", "truncate"})
_DEFINING_WORD = re.compile(rf"\b(?:{'|'.join(sorted(_DEFINING_VERBS))})\b", _FLAGS)
# In other statements a value may name a dataset, as the path in COPY does.
_FOLDING_VERBS = _DATA_VERBS | {"begin", "start", "commit", "rollback"}


class Sketch(NamedTuple):
    # What is analysed and shown: the text, less inlined parameters and the bulk of a long VALUES list.
    text: str
    # Equal for statements that differ only in their values.
    shape: str
    # "begin", "commit", "rollback", "savepoint", "release" or "rollback_to", and the savepoint's name.
    control: tuple[str, str] | None = None
    # How a script of several statements leaves its transaction: "begin", "commit" or "rollback".
    ending: str | None = None
    # It only reads the catalog, as SQLAlchemy's reflection does, or tunes the session.
    is_noise: bool = False
    is_script: bool = False
    defines: bool = False
    switches_schema: bool = False
    makes_temporary: bool = False


def is_system_table(name: str) -> bool:
    return bool(_SYSTEM.search(name))


def sketch(text: str, *, has_parameters_inlined: bool = False) -> Sketch:
    cached = len(text) <= _MAX_CACHED and not has_parameters_inlined
    return _cached_sketch(text) if cached else _sketch(text, has_parameters_inlined)


def _sketch(text: str, inlined: bool = False) -> Sketch:
    body = text[_end(_PREAMBLE, text) :]
    verb = body[: _end(_WORD, body)].lower()
    if control := len(body) < 300 and _CONTROL.fullmatch(body):
        kind = str(control.lastgroup)
        return Sketch(text, body, control=(kind, control[kind].strip('"`').lower()))
    if _TUNING.fullmatch(body):
        return Sketch(text, body, is_noise=True)
    if rows := _first_row(body):
        head, row = rows
        if inlined or len(text) > _MAX_CACHED:
            text = f"{head}{_without_values(row, 'NULL') if inlined else row} /* first row only */"
        return Sketch(text, head)
    if len(body) > _MAX_SHAPED and not inlined:
        return Sketch(text, text, defines=verb in _DEFINING_VERBS)
    bare = _without_values(body[:_MAX_SHAPED], "NULL" if inlined else "?")
    if inlined:
        # psycopg2's execute_batch sends a page of one statement's copies as one script.
        pieces = bare.split(";")
        bare = text = ";".join(
            list(dict.fromkeys(pieces)) * 2 if len(set(pieces)) == 1 < len(pieces) else pieces
        )
    if rows := _first_row(bare):
        return Sketch(f"{''.join(rows)} /* first row only */" if len(text) > _MAX_CACHED else text, rows[0])
    is_script = ";" in bare.rstrip("; \t\r\n")
    endings = _CONTROL_IN_SCRIPT.findall(bare) if is_script else ()
    verbs = {verb, *map(str.lower, _LATER_VERB.findall(bare) if is_script else ())}
    return Sketch(
        text,
        _folded(bare) if verbs <= _FOLDING_VERBS else text,
        ending=endings[-1].lower().replace("start", "begin") if endings else None,
        is_noise=not is_script and (verb in _INSPECTING_VERBS or _reads_only_catalog(verb, bare)),
        is_script=is_script,
        defines=verb in _DEFINING_VERBS or (is_script and bool(_DEFINING_WORD.search(bare))),
        switches_schema=bool(_SWITCH.search(bare)),
        makes_temporary=bool(_TEMPORARY.search(bare)),
    )


_cached_sketch = functools.lru_cache(maxsize=64)(_sketch)


def _end(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _first_row(body: str) -> tuple[str, str] | None:
    """For a lone `INSERT ... VALUES` that reads no table: the text up to its first row, and that row."""
    start = _end(_ROWS, body)
    if not start or ";" in body.rstrip("; \t\r\n") or "select" in body.lower():
        return None
    depth = 0
    for piece in _ROW_PIECE.finditer(body, start, start + _MAX_SHAPED):
        depth += {"(": 1, ")": -1}.get(piece[0], 0)
        if not depth:
            return body[:start], body[start : piece.end()]
    return None


def _without_values(text: str, mark: str) -> str:
    return _LITERAL.sub(lambda found: found["name"] or (" " if found["comment"] else mark), text)


def _folded(bare: str) -> str:
    """Whatever the values, and however many."""
    return _ROW_LIST.sub("(?)", _VALUE_LIST.sub("?", _OTHER_VALUE.sub("?", bare)))


def _reads_only_catalog(verb: str, bare: str) -> bool:
    names = [re.sub(r'["`\[\]]', "", name) for name, is_call in _SOURCE.findall(bare) if not is_call]
    return verb == "select" and bool(names) and all(map(is_system_table, names))
