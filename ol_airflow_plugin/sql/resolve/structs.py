"""The members of structs: from the query that built one, or from its type as catalogs spell it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce

from .relations import Field, Item, Relation, Wildcard, derived, every_origin

# The type of a struct that the query built. It tells `row[1]` from `array_of_rows[1]`.
BUILT_ROW = "built row"
_STRUCT = re.compile(r"(?:STRUCT|ROW|TUPLE|NESTED)\s*[<(](.*)[>)]", re.IGNORECASE | re.DOTALL)
_ARRAY = re.compile(r"ARRAY\s*[<(](.*)[>)]|(.*)\[\]", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(r"\s*(?:[`\"]([^`\"]+)[`\"]|(\w+))[\s:]+(.*)", re.DOTALL)


def element_of(array: Field) -> Field:
    return Field(None, derived(array.origins, "TRANSFORMATION"), _element_type(array.type), array.members)


def members_of(struct: Field) -> list[Item]:
    """Empty if it is not known to be a struct."""
    origins = derived(struct.origins, "TRANSFORMATION")
    return list(struct.members) or [Field(name, origins, type_) for name, type_ in _member_types(struct.type)]


def opened(struct: Field) -> list[Item]:
    """The columns of `struct.*`."""
    return members_of(struct) or [Wildcard(origins=derived(struct.origins, "TRANSFORMATION"))]


def member(field: Field, path: Sequence[str]) -> Field:
    """A member of a stored struct counts as a transformation of the whole column."""
    for name in path:
        whole = Field(name, derived(field.origins, "TRANSFORMATION"))
        members = members_of(field)
        is_position = name.isdecimal() and 0 < int(name[:9]) <= len(members)  # ClickHouse's t.1
        found = members[int(name[:9]) - 1] if is_position else Relation(members).field(name)
        field = found if isinstance(found, Field) else whole
    return field


def united(first: Item, other: Item) -> Item:
    """A value that is either of two. Structs are matched member by member."""
    both = first.plus(every_origin([other]))
    if isinstance(first, Field) and isinstance(other, Field) and len(first.members) == len(other.members) > 0:
        return first._replace(origins=both.origins, members=tuple(map(united, first.members, other.members)))
    return both


def either(choices: Sequence[Sequence[Item]]) -> tuple[Item, ...]:
    """The members of a struct that is one of several. Empty unless they all have the same shape."""
    if not choices or any(len(choice) != len(choices[0]) for choice in choices):
        return ()
    return tuple(reduce(united, column) for column in zip(*choices, strict=True))


def _element_type(type_: str) -> str:
    match = _ARRAY.fullmatch(type_.strip())
    return (match[1] or match[2] or "") if match else ""


def _member_types(type_: str) -> list[tuple[str, str]]:
    match = _STRUCT.fullmatch(type_.strip())
    if not match:
        return []
    members, depth, start = [], 0, 0
    for index, character in enumerate(match[1] + ","):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            if found := _MEMBER.fullmatch(match[1][start:index]):
                members.append((found[1] or found[2], found[3].strip()))
            start = index + 1
    return members
