from __future__ import annotations

import argparse
import gzip
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from . import options, output
from .failure import OK, UNAVAILABLE, USAGE, CommandError
from .text import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="gzipped if .gz (default: stdout)"
    )
    options.add_event_options(parser)
    options.add_store_options(parser)
    parser.add_argument("--json", action="store_true", help="with FILE, print the count as JSON")


def run(args: argparse.Namespace) -> int:
    count = 0
    with options.open_store(args) as store:
        if os.path.realpath(args.file) == os.path.realpath(store.name):
            raise CommandError(f"{args.file} is the store itself", status=USAGE)
        view = store.view()
        total = view.count_events(dag_id=args.dag, since=args.since)
        to_screen = args.file == "-" and sys.stdout.isatty()
        with _writing(args.file) as stream, output.progress("Exporting", total, hidden=to_screen) as advance:
            for count, event in enumerate(view.all_events(dag_id=args.dag, since=args.since), 1):
                stream.write(json.dumps(event, separators=(",", ":")) + "\n")
                advance(count, count)
    if args.file == "-":
        return OK
    if args.json:
        output.print_json({"exported": count, "file": args.file})
    else:
        output.say(f"{counted(count, 'event')} written to {args.file}.")
    return OK


@contextmanager
def _writing(name: str) -> Iterator[IO[str]]:
    """An export that fails leaves an earlier file of that name as it was."""
    if name == "-":
        yield sys.stdout
        return
    is_special = os.path.exists(name) and not os.path.isfile(name)  # Such as a pipe.
    final = Path(name if is_special else os.path.realpath(name))
    draft = final if is_special else final.with_name(f".{final.name}.{os.getpid()}.part")
    try:
        with gzip.open(draft, "wt", 6) if name.endswith(".gz") else open(draft, "w") as stream:
            yield stream
        if not is_special:
            draft.replace(final)
    except OSError as error:
        raise CommandError(f"{name} cannot be written: {error.strerror}", status=UNAVAILABLE) from None
    finally:
        if not is_special and draft.exists():
            draft.unlink()
