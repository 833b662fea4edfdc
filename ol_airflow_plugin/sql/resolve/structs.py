"""Reads the members of struct types, as catalogs spell them."""

from __future__ import annotations

import re

_STRUCT = re.compile(r"(?:STRUCT|ROW|TUPLE|NESTED)\s*[<(](.*)[>)]", re.IGNORECASE | re.DOTALL)
_ARRAY = re.compile(r"ARRAY\s*[<(](.*)[>)]|(.*)\[\]", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(r"\s*(?:[`\"]([^`\"]+)[`\"]|(\w+))[\s:]+(.*)", re.DOTALL)


def element_type(type_: str) -> str:
    match = _ARRAY.fullmatch(type_.strip())
    return (match[1] or match[2] or "") if match else ""


def struct_members(type_: str) -> list[tuple[str, str]]:
    """Names and types. Empty for any other type."""
    match = _STRUCT.fullmatch(type_.strip())
    if not match:
        return []
    members, depth, start = [], 0, 0
    for index, character in enumerate(match[1] + ","):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            if member := _MEMBER.fullmatch(match[1][start:index]):
                members.append((member[1] or member[2], member[3].strip()))
            start = index + 1
    return members
