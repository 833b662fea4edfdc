"""Masks secrets in text. Patterns are compiled on first need, as most text calls for none."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus

from ol_airflow_plugin.redact.masker import known_secrets

MASK = "***"

# Text without any of these holds no credential clause.
_HINTS = ("pass", "pwd", "secret", "token", "key", "credential", "identified", "sig", "bearer", "authoriz")

_NAME = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|authorization"
    r"|(?:api|access|account|private|secret|symmetric|master|encryption|aws)[_.-]?key(?:[_-]?id)?)"
)
# An unclosed literal runs to the end, since error messages cut statements short.
_SINGLE = r"'(?:[^'\\]|\\.|'')*(?:'|\\?\Z)"
_DOUBLE = r'"(?:[^"\\]|\\.|"")*(?:"|\\?\Z)'
_DOLLAR = r"\$(?P<tag>\w{0,32})\$.*?(?:\$(?P=tag)\$|\Z)"
_LITERAL = rf"(?:(?:[ENR]|U&)?{_SINGLE}|{_DOLLAR})"

_USERINFO = r"""(://[^\s:/'"]{0,256}:)(?!\d{1,5}(?:[/?#,]|\s|\Z))[^\s"]{1,2048}?@(?![^\s/'"@]{0,256}@)"""
_NUMERIC_USERINFO = r"""(://[^\s:/'"]{0,256}:)\d{1,5}[#,][^\s/"@:]{0,256}@"""
_QUERY = rf"(?i)([?&][\w.-]{{0,64}}(?:{_NAME}|(?<=[?&])sig)=)[^\s&'\"#]+"
_HEADER = (
    r"(?i)(\bauthorization['\"]?\s*[:=]\s*['\"]?(?:bearer|basic|token)\s+|\bBearer (?=\S{20}))[\w.~+/=-]+"
)
_ASSIGNMENT = rf"(?i)({_NAME}=)(?:\{{[^}}]{{0,256}}\}}|[^\s;&,'\"()]+)"
_OPTION = rf"(?i)(\s--[\w-]{{0,32}}{_NAME}\s+)[^\s'\"-]\S*"
_QUOTED_VALUES = (
    # PASSWORD 'x', ACCESS_KEY_ID 'x', AWS_SECRET_KEY = 'x'
    rf"(?is)({_NAME}(?:\s*(?:=>|:=|=|:|\()\s*|\s+)){_LITERAL}",
    # password="x", and the pairs of a dict, of JSON and of Spark's OPTIONS
    rf"(?is)({_NAME}\s*[=:]\s*){_DOUBLE}",
    rf"(?is)((?<=['\"])[\w.-]{{0,64}}{_NAME}['\"](?:\s*[=:]\s*|\s+(?=')))(?:{_SINGLE}|{_DOUBLE})",
    rf"(?is)(\bIDENTIFIED\s+(?:(?:WITH|VIA)\s+\S+\s+)?(?:BY|AS|USING)\s+(?:(?:PASSWORD|VALUES)\s*\(?\s*)?)"
    rf"(?!PASSWORD\b)(?:{_SINGLE}|{_DOUBLE}|[^\s;,']+)",
    rf"(?is)(\bIDENTIFIED\s+BY\s+'\*\*\*'\s+REPLACE\s+)(?:{_SINGLE}|{_DOUBLE}|[^\s;,']+)",
    rf"(?is)(\bSET\s+PASSWORD\s+FOR\s+[^=;]{{1,256}}=\s*){_SINGLE}",
    rf"(?is)(\b(?:USER|ROLE|LOGIN)\s[^;]{{1,256}}?\bPASSWORD\s+){_DOUBLE}",
    rf"(?is)(\b(?:KEY_ID|CONNECTION_STRING|SECRET_STRING)\s*=?\s*){_SINGLE}",
)


class Scrubber:
    """Masks what Airflow's masker knew when this object was made, `extra`, and credential clauses."""

    def __init__(self, extra: Iterable[str] = ()) -> None:
        self._secrets = sorted({*known_secrets(), *extra} - {"", MASK}, key=len, reverse=True)
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str, *, sql: bool = False) -> str:
        text = self._mask_known(text, self._spellings, self._secrets)
        text = mask_uri_passwords(valid_text(text))
        lowered = text.lower()
        if any(hint in lowered for hint in _HINTS):
            text = _mask_clauses(text, lowered, sql)
        return text

    def is_secret(self, text: str) -> bool:
        return text in self._secrets

    def name(self, name: str) -> str:
        """The name of a dataset, column or job. It survives a password that is a word such as `postgres`."""
        if self._secrets:
            secrets = [secret for secret in self._secrets if not _could_be_name(secret)]
            name = self._mask_known(name, secrets, secrets)
        name = mask_uri_passwords(valid_text(name))
        return re.sub(_QUERY, rf"\1{MASK}", name) if "?" in name and "=" in name else name

    @staticmethod
    def _mask_known(text: str, spellings: list[str], secrets: list[str]) -> str:
        # Encoded forms go first: a short secret may be part of a long one that is encoded.
        if secrets and ("%" in text or "+" in text):
            decoded = unquote(text), unquote_plus(text)
            for secret in secrets:
                if secret in decoded[0] or secret in decoded[1]:
                    text = re.sub(_any_encoding(secret), MASK, text)
        for spelling in spellings:
            if spelling in text:
                text = text.replace(spelling, MASK)
        return text


def redact_text(text: str) -> str:
    """`text` without secrets, NUL or lone surrogates."""
    return Scrubber().text(text)


def valid_text(text: str) -> str:
    """Replace what PostgreSQL and UTF-8 cannot hold."""
    if "\0" in text:
        text = text.replace("\0", "\ufffd")
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def mask_uri_passwords(text: str) -> str:
    if "@" in text and "://" in text:
        for pattern in (_USERINFO, _NUMERIC_USERINFO):
            text = re.sub(pattern, rf"\1{MASK}@", text)
    return text


def _mask_clauses(text: str, lowered: str, sql: bool) -> str:
    if "'" in text or '"' in text or "$" in text or "identified" in lowered:
        for pattern in _QUOTED_VALUES:
            text = re.sub(pattern, _mask_literal, text)
    if "=" in text:
        text = re.sub(_QUERY, rf"\1{MASK}", text)
        if sql:  # Outside a literal, `a.token=b.token` compares columns.
            text = re.sub(f"(?s){_SINGLE}", lambda found: re.sub(_ASSIGNMENT, rf"\1{MASK}", found[0]), text)
        else:
            text = re.sub(_ASSIGNMENT, rf"\1{MASK}", text)
    if "bearer" in lowered or "authoriz" in lowered:
        text = re.sub(_HEADER, rf"\1{MASK}", text)
    if " --" in text and not sql:
        text = re.sub(_OPTION, rf"\1{MASK}", text)
    return text


def _mask_literal(found: re.Match[str]) -> str:
    quote = '"' if found.string[found.end(1)] == '"' else "'"
    return f"{found[1]}{quote}{MASK}{quote}"


def _spellings(secret: str) -> set[str]:
    """A secret as it stands in plain text, JSON, a Python repr, a SQL literal and a shell word."""
    if secret.isalnum() and secret.isascii():
        return {secret}
    escaped = json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)
    quoted = (secret.replace("'", form) for form in ("''", "\\'", "'\"'\"'"))
    return {secret, *(form[1:-1] for form in escaped), *quoted}


def _any_encoding(secret: str) -> str:
    """A pattern for `secret` with any of its characters percent-encoded."""

    def forms(character: str) -> str:
        encoded = "".join(f"%{byte:02x}" for byte in character.encode("utf-8", "surrogatepass"))
        return f"(?:(?i:{encoded})|{'[ +]' if character == ' ' else re.escape(character)})"

    return "".join(map(forms, secret))


def _could_be_name(secret: str) -> bool:
    if len(secret) < 8:
        return True
    words = secret.replace("-", "_").replace(".", "_").split("_")
    return all(
        word.isalpha() or word.isdigit() or not word or (word.isalnum() and len(word) < 16) for word in words
    )
