"""Makes names, SQL and error messages safe to print. They come from events, which anyone can write."""

from __future__ import annotations

import re

# Control characters can drive a terminal, and direction marks can reorder what it shows.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(value: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def lines(value: str) -> str:
    return "\n".join(
        one_line(line.expandtabs(4)) for line in value.replace("\r\n", "\n").strip("\n").split("\n")
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
