"""A small directed graph, and its three forms: a tree for the terminal, Mermaid and DOT."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rich.text import Text

from . import output
from .text import one_line


@dataclass(frozen=True, order=True)
class Node:
    name: str
    namespace: str = ""
    is_job: bool = False
    is_rows: bool = False  # In a drawing of columns, a table as a whole.


@dataclass(frozen=True, order=True)
class Arrow:
    """Points the way that data flows."""

    source: Node
    target: Node
    how: str = ""
    via: str = ""
    is_indirect: bool = False
    # What is wrong with the job behind it, such as "last run failed".
    warning: str = ""


@dataclass
class Drawing:
    focus: list[Node] = field(default_factory=list)
    arrows: set[Arrow] = field(default_factory=set)
    # Nodes at which the drawing stops and the lineage does not.
    cut: set[Node] = field(default_factory=set)

    def numbered(self) -> dict[Node, str]:
        nodes = {*self.focus, *(end for arrow in self.arrows for end in (arrow.source, arrow.target))}
        return {node: f"n{number}" for number, node in enumerate(sorted(nodes))}


def print_trees(drawing: Drawing, *, upstream: bool, indent: int = 0) -> None:
    """One tree for each node of the focus. A branch that was already shown is not shown again."""
    console = output.console()
    guides = ("|-- ", "`-- ", "|   ") if console.options.ascii_only else ("├── ", "└── ", "│   ")
    lines = [Text(" " * indent) + line for line in _tree_lines(drawing, upstream, guides)]
    console.print(Text("\n").join(lines))


def _tree_lines(drawing: Drawing, upstream: bool, guides: tuple[str, str, str]) -> Iterator[Text]:
    branches: dict[Node, list[tuple[Node, Arrow]]] = defaultdict(list)
    for arrow in drawing.arrows:
        near, far = (arrow.target, arrow.source) if upstream else (arrow.source, arrow.target)
        branches[near].append((far, arrow))
    shown: set[Node] = set()
    # Node, the arrow to it, the namespace above it, the guide before it, and the guide before its branches.
    pending: list[tuple[Node, Arrow | None, str, str, str]] = [
        (n, None, "", "", "") for n in drawing.focus[::-1]
    ]
    while pending:
        node, way, namespace, guide, below = pending.pop()
        parts = [_name(node, way is None, upstream)]
        if node.namespace != namespace and not node.is_job:
            parts.append(output.styled(node.namespace, "dim"))
        if way:
            parts.append(output.styled(way.how, "cyan"))
            parts += [
                output.styled(way.via and f"via {way.via}", "dim"),
                output.styled(way.warning, "yellow"),
            ]
        if node in shown and branches[node]:
            parts.append(output.styled("(see above)", "dim"))
        else:
            shown.add(node)
            if node in drawing.cut:
                parts.append(output.styled("(and more)", "dim"))
            ordered = sorted(
                branches[node], key=lambda branch: (branch[0].is_job, branch[1].is_indirect, branch)
            )
            for number, (far, arrow) in enumerate(reversed(ordered)):
                first, rest = (guides[0], guides[2]) if number else (guides[1], "    ")
                pending.append((far, arrow, node.namespace, below + first, below + rest))
        yield Text.assemble((guide, "dim"), Text("  ").join(part for part in parts if part.plain))


def _name(node: Node, is_root: bool, upstream: bool) -> Text:
    if node.is_job and not is_root:
        return Text.assemble(("written by " if upstream else "read by ", "dim"), output.styled(node.name))
    return output.styled(node.name, "bold" if is_root else "")


def mermaid(drawing: Drawing) -> str:
    ids = drawing.numbered()
    lines = ["flowchart LR"]
    for node, id_ in ids.items():
        label = "<br>".join(map(_mermaid_text, _node_lines(node)))
        lines.append(f'  {id_}(["{label}"])' if node.is_job else f'  {id_}["{label}"]')
    for arrow in sorted(drawing.arrows):
        label = "<br>".join(map(_mermaid_text, _arrow_lines(arrow)))
        line = ("-.->" if arrow.is_indirect else "-->") + (f'|"{label}"|' if label else "")
        lines.append(f"  {ids[arrow.source]} {line} {ids[arrow.target]}")
    lines += (f"  style {ids[node]} stroke-width:3px" for node in drawing.focus)
    return "\n".join(lines)


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown, icons and formulas in a label, so all but plain characters get a code."""
    plain = re.compile(r"(?!www)[^\W_]|(?<=[^\W_])[_.-](?=[^\W_])|(?<=\S) |[/,]")
    # Even as codes, two dollar signs open a formula. A space of no width parts them.
    shown = re.sub(r"\$(?=\$)", "$\u200b", one_line(text))
    return "".join(char if plain.match(shown, at) else f"#{ord(char)};" for at, char in enumerate(shown))


def dot(drawing: Drawing) -> str:
    ids = drawing.numbered()
    lines = [
        "digraph lineage {",
        "  rankdir=LR;",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica", fontsize=10];',
    ]
    for node, id_ in ids.items():
        looks = (", style=rounded" if node.is_job else "") + (", penwidth=3" if node in drawing.focus else "")
        lines.append(f"  {id_} [label={_dot_text(_node_lines(node))}{looks}];")
    for arrow in sorted(drawing.arrows):
        looks = ", style=dashed" if arrow.is_indirect else ""
        lines.append(
            f"  {ids[arrow.source]} -> {ids[arrow.target]} [label={_dot_text(_arrow_lines(arrow))}{looks}];"
        )
    return "\n".join([*lines, "}"])


def _dot_text(lines: Iterable[str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(one_line(line).translate(escapes) for line in lines) + '"'


def _node_lines(node: Node) -> list[str]:
    return [node.name] if node.is_job or not node.namespace else [node.name, node.namespace]


def _arrow_lines(arrow: Arrow) -> list[str]:
    return [line for line in (arrow.via, arrow.how, arrow.warning) if line]
