"""The commands `upstream` and `downstream`."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

from . import drawing, options, output
from .failure import OK, USAGE, CommandError
from .lineage_drawings import column_drawing, graph_drawing
from .text import counted

if TYPE_CHECKING:
    from ol_airflow_plugin.store import View
    from ol_airflow_plugin.store.results import ColumnTrace, Graph, Ref

_MOST_HOPS, _MOST_NODES = 100, 10_000
_CHOICES_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="DATASET[.COLUMN]",
        help="a dataset's name or its last parts, such as orders or public.orders.amount",
    )
    parser.add_argument("-c", "--column", metavar="NAME", help="follow this column of the dataset")
    parser.add_argument("--namespace", metavar="URI", help="choose among datasets of the same name")
    parser.add_argument(
        "--depth", type=options.positive, default=_MOST_HOPS, metavar="N", help="cross at most N jobs"
    )
    parser.add_argument(
        "--limit",
        type=options.positive,
        default=2000,
        metavar="N",
        help="nodes, or column links (default: 2000)",
    )
    options.add_format_options(parser)
    options.add_store_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.depth > _MOST_HOPS or args.limit > _MOST_NODES:
        raise CommandError(f"--depth is at most {_MOST_HOPS}, and --limit {_MOST_NODES}", status=USAGE)
    upstream = args.command == "upstream"
    reach = {"upstream": 0, "downstream": 0, args.command: args.depth, "limit": args.limit}
    found: Graph | ColumnTrace | None
    with options.open_store(args) as store:
        view = store.view()
        dataset, column = _resolve(view, args.name, args.column, args.namespace)
        if column is None:
            found = graph = view.graph(dataset, **reach)
            picture = graph_drawing(graph, upstream=upstream) if graph else None
        else:
            found = trace = view.column_trace(dataset.namespace, dataset.name, column, **reach)
            picture = column_drawing(trace, upstream=upstream) if trace else None
    if not found or not picture:
        raise CommandError(f"The store no longer has {dataset.name}")

    if args.format == "json":
        output.print_json(found)
    elif args.format in ("mermaid", "dot"):
        print(drawing.mermaid(picture) if args.format == "mermaid" else drawing.dot(picture))
    else:
        drawing.print_trees(picture, upstream=upstream)
        output.say()
        output.say(_summary(picture, args.command, "dataset" if column is None else "column"))
    if found.truncated or picture.cut:
        output.note("The lineage goes on beyond this: raise --depth or --limit.")
    return OK


def _summary(picture: drawing.Drawing, direction: str, noun: str) -> str:
    if not picture.arrows:
        return f"Nothing is known {direction} of it."
    nodes = picture.numbered().keys() - picture.focus
    jobs = {arrow.via for arrow in picture.arrows if arrow.via} | {node.name for node in nodes if node.is_job}
    count = sum(not node.is_job and not node.is_rows for node in nodes)
    summary = f"{counted(count, noun)} and {counted(len(jobs), 'job')} {direction}."
    if direction == "downstream" and (tables := sum(node.is_rows for node in nodes)):
        summary += (
            f" It decides the rows of {counted(tables, 'table')}, and so bears on all that follows from them."
        )
    return summary


def _resolve(view: View, text: str, column: str | None, namespace: str | None) -> tuple[Ref, str | None]:
    """The whole text is tried as a dataset first, then with ever more of its end as a column."""
    name = text.removeprefix("file://")
    readings = []
    # A name that is copied from SQL comes with its quotes.
    for spelling in dict.fromkeys((name, re.sub(r'["`\[\]]', "", name).strip())):
        parts = spelling.split(".")
        cuts = range(len(parts) - 1, 0, -1)[:8] if column is None else ()
        readings += [(spelling, column), *((".".join(parts[:at]), ".".join(parts[at:])) for at in cuts)]
    for dataset_name, column_name in readings:
        found = [ref for ref in view.datasets_named(dataset_name) if namespace in (None, ref.namespace)]
        if dataset := _choose(found, dataset_name):
            return dataset, None if column_name is None else _column(view, dataset, column_name)
    raise _unknown(view, text, namespace)


def _choose(found: list[Ref], text: str) -> Ref | None:
    exact = [ref for ref in found if text in (ref.name, _full(ref))]
    best = exact or [ref for ref in found if ref.name.casefold() == text.casefold()] or found
    if len(best) > 1:
        raise CommandError(
            f"{text} fits {len(best)} datasets. Give one in full:", *_listed([*map(_full, best)])
        )
    return best[0] if best else None


def _column(view: View, dataset: Ref, text: str) -> str:
    detail = view.dataset(dataset.namespace, dataset.name, writes=1)
    known = [field.name for field in detail.dataset.fields] if detail else []
    fitting = [text] if text in known else [name for name in known if name.casefold() == text.casefold()]
    if len(fitting) == 1:
        return fitting[0]
    if not known:
        raise CommandError(
            f"No column of {dataset.name} is known", "Leave out the column to follow the dataset."
        )
    raise CommandError(f"{dataset.name} has no known column {text}", f"Known: {', '.join(known[:100])}")


def _unknown(view: View, text: str, namespace: str | None) -> CommandError:
    from difflib import get_close_matches

    similar = list(view.search(text, limit=_CHOICES_SHOWN).datasets) if text.strip() else []
    if not similar:
        depth = text.count(".") + 1
        ends = {
            ref: ".".join(ref.name.split(".")[-depth:]) for ref in view.search(limit=_MOST_NODES).datasets
        }
        close = get_close_matches(text, set(ends.values()), 3, 0.75)
        similar = [ref for ref, end in ends.items() if end in close]
    message = f"The store has no dataset {text}" + (f" in {namespace}" if namespace else "")
    return CommandError(
        f"{message}. These are close:" if similar else message, *_listed([*map(_full, similar)])
    )


def _full(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.name.removeprefix('/')}"


def _listed(names: list[str]) -> list[str]:
    return names[:_CHOICES_SHOWN] + ["..."] * (len(names) > _CHOICES_SHOWN)
