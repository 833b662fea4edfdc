"""Traces an expression to the columns in it, and says how each one bears on its value."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sqlglot import exp

from ..dialects import word_set
from ..result import Subtype
from ..syntax.plans import PLAIN_CALL
from .relations import DIRECT_RANK, NOTHING, Field, Item, Origin, Origins, combined, derived, every_origin
from .scope import Scope
from .stars import expand_star, is_star
from .structs import either, element_of, member

# A part of an expression, and how it bears on the whole.
Part = tuple[exp.Expr, Subtype]

_LEAVES = (exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.Identifier, exp.JSONPath)
_KEEP_MEMBERS = (
    exp.Paren,
    exp.Bracket,
    exp.ArrayAgg,
    exp.AnyValue,
    exp.Limit,
    exp.Order,
    exp.IgnoreNulls,
    exp.ArrayUniqueAgg,
    exp.Explode,
    exp.Window,
    exp.Filter,
    exp.Max,
    exp.Min,
    exp.ArgMax,
    exp.ArgMin,
    exp.First,
    exp.Last,
    exp.FirstValue,
    exp.LastValue,
)
_JSON_PICKS = (exp.JSONExtract, exp.JSONExtractScalar)
_PICKS = (*_JSON_PICKS, exp.Bracket, exp.StructExtract, exp.Dot, exp.Anonymous)
_PAIRS = re.compile(r"(jsonb?_)?each(_text)?")
_HASH = re.compile(
    r"md[245](digest|number\w*|_\w+)?|halfmd5|sha\d*(digest|_\w+)?|\w*hash(\d+(_\w+)?|_?agg|bytes|text\w*)?"
    r"|\w*fingerprint\w*|digest|hmac|crypt|crc32|(binary_)?checksum|(aes_)?encrypt\w*|mask\w*|blake3|murmur3\w*"
)
_COUNT = re.compile(r"count(_?if|_big|distinct)?|approx_?(count_?)?distinct|uniq\w*|regr_?count")
_AGGREGATE = re.compile(
    r"\w+_?agg|(group|collect)_?\w+|list|total|product|histogram|stdevp?|varp?|every|arbitrary|mode|any(last)?"
)
_OFFSET_FUNCTIONS = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_DATE_PARTS = word_set(
    "year quarter month week day hour minute second millisecond microsecond nanosecond epoch isoweek "
    "isoyear dayofweek dayofyear weekday yy yyyy qq mm wk dd hh mi ss ms"
)


def trace(node: exp.Expr, scope: Scope, subtype: Subtype = "IDENTITY") -> Origins:
    found: set[Origin] = set()
    # No recursion: a chain of a thousand ANDs is a tree a thousand deep.
    pending: list[tuple[exp.Expr, Subtype, bool]] = [(node, subtype, False)]
    while pending:
        node, subtype, masking = pending.pop()
        if isinstance(node, _LEAVES):
            continue
        origins = _whole(node, scope)
        if origins is not None:
            scope.session.spend(1 + len(origins))
            found |= derived(origins, subtype, masking)
            continue
        name = function_name(node)
        scope.session.spend(1)
        masking = masking or bool(name and (_HASH.fullmatch(name) or _COUNT.fullmatch(name)))
        pending += [(part, combined(subtype, step), masking) for part, step in _parts(node, name, scope)]
    return frozenset(found)


def trace_field(node: exp.Expr, scope: Scope) -> Field:
    """Like `trace`, but a plain column keeps its name and type, and a struct its members."""
    while isinstance(node, exp.Paren):
        node = node.this
    path = column_path(node, scope)
    if path:
        return _column(node, path, scope)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return member(trace_field(node.this, scope), [scope.name_of(node.expression)])
    if picked := _picked(node, scope):
        return picked
    if query := _struct_query(node):
        rows = scope.query(query)
        scope.datasets |= rows.datasets
        items = [
            i._replace(origins=derived(i.origins, "TRANSFORMATION") | rows.influences) for i in rows.items
        ]
        return Field(None, every_origin(items), members=tuple(items))
    origins, members = trace(node, scope), _members(node, scope)
    if members and not isinstance(node, (exp.Struct, exp.Tuple, exp.Array)):
        # What chose the struct, such as a condition or a sort key, bears on each member.
        own = {origin[:2] for item in members for origin in item.origins}
        choosers = frozenset(o for o in origins if o[2] not in DIRECT_RANK and o[:2] not in own)
        members = tuple(i._replace(origins=i.origins | choosers) for i in members)
    return Field(None, origins, members=members)


def _struct_query(node: exp.Expr) -> exp.Expr | None:
    """The query of `(SELECT AS STRUCT ...)` or `ARRAY(SELECT AS STRUCT ...)`."""
    if isinstance(node, exp.Array) and len(node.expressions) == 1:
        node = node.expressions[0]
    node = node.this if isinstance(node, exp.Subquery) else node
    return node if isinstance(node, exp.Select) and node.text("kind").upper() == "STRUCT" else None


def _picked(node: exp.Expr, scope: Scope) -> Field | None:
    """`s['a']`, `s:a`, `struct_extract(s, 'a')` or `t.1`, where the query built the column's struct."""
    if isinstance(node, _JSON_PICKS) and isinstance(node.expression, exp.JSONPath):
        step = next(iter(node.expression.expressions[1:]), None)
        is_key = isinstance(step, exp.JSONPathKey) and isinstance(step.this, str) and not node.expressions
        whole, key = node.this, exp.Literal.string(step.this) if step and is_key else None
    elif isinstance(node, (exp.StructExtract, exp.Dot)):
        whole, key = node.this, node.expression
    elif isinstance(node, exp.Bracket) and node.expressions and node.expressions[0].is_string:
        whole, key = node.this, node.expressions[0]
    elif isinstance(node, exp.Anonymous) and node.name == "tupleElement" and len(node.expressions) == 2:
        whole, key = node.expressions
    else:
        return None
    if not isinstance(key, exp.Literal) or not column_path(whole, scope):
        return None
    struct = trace_field(whole, scope)
    return member(struct, [key.name])._replace(name=None) if struct.members else None


def _column(node: exp.Expr, path: list[str], scope: Scope) -> Field:
    field = scope.resolve(path)
    # SQLite takes a double-quoted name that is no column's for a string.
    is_string = scope.dialect.name == "sqlite" and field.name is None and node.this.args.get("quoted")
    return Field(None, NOTHING) if is_string else field


def _members(node: exp.Expr, scope: Scope) -> tuple[Item, ...]:
    """The members of a struct that is built here, or collected into an array, or picked from one."""
    while isinstance(node, _KEEP_MEMBERS) and node.this:
        node = node.this
    if isinstance(node, exp.Column) and not is_star(node):
        return trace_field(node, scope).members
    if isinstance(node, (exp.Array, exp.If, exp.Case, exp.Coalesce)):
        choices = [choice for choice in _choices(node) if choice and not isinstance(choice, exp.Null)]
        first = _members(choices[0], scope) if choices else ()
        return first and either([first, *(_members(choice, scope) for choice in choices[1:])])
    if isinstance(node, exp.Cast) and node.to.is_type("struct", "array"):
        return _cast_members(node, scope)
    if function_name(node) in ("arrayszip", "arrays_zip"):
        arrays = [trace_field(array, scope) for array in node.expressions]
        return tuple(element_of(array)._replace(name=array.name) for array in arrays)
    if _PAIRS.fullmatch(function_name(node)):
        return tuple(Field(name, trace(node, scope)) for name in ("key", "value"))
    is_struct = isinstance(node, (exp.Struct, exp.Tuple)) or function_name(node) in ("row", "tuple")
    if not is_struct or any(map(is_star, node.expressions)):
        return ()
    members = []
    for part in node.expressions:
        is_named = isinstance(part, exp.PropertyEQ)
        field = trace_field(part.expression if is_named else part, scope)
        name = scope.name_of(part.this) if is_named else field.name
        members.append(Field(name, derived(field.origins, "TRANSFORMATION"), members=field.members))
    return tuple(members)


def _choices(node: exp.Expr) -> list[exp.Expr | None]:
    if isinstance(node, exp.Case):
        return [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    if isinstance(node, exp.If):
        return [node.args.get("true"), node.args.get("false")]
    return [node.this, *node.expressions]


def _cast_members(node: exp.Cast, scope: Scope) -> tuple[Item, ...]:
    """A struct type names the members by position. DuckDB matches those that have names by name."""
    members, type_ = _members(node.this, scope), node.to
    if type_.is_type("array") and type_.expressions:
        type_ = type_.expressions[0]
    names = [scope.name_of(column) for column in type_.expressions if isinstance(column, exp.ColumnDef)]
    fields = [item for item in members if isinstance(item, Field)]
    if (
        scope.dialect.name == "duckdb"
        and isinstance(node.this, (exp.Struct, exp.Column))
        and {f.name for f in fields} == set(names)
    ):
        return members
    if not len(names) == len(fields) == len(members):
        return ()
    return tuple(field._replace(name=name) for field, name in zip(fields, names, strict=True))


def function_name(node: exp.Expr) -> str:
    """In lower case, and empty for what is not a call."""
    if isinstance(node, (exp.Anonymous, exp.AnonymousAggFunc, exp.ParameterizedAgg)):
        return node.name.lower()
    return node.key if isinstance(node, exp.Func) and not isinstance(node, exp.Connector) else ""


def column_path(node: exp.Expr, scope: Scope) -> list[str] | None:
    fields: list[exp.Expr] = []
    while isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        fields.insert(0, node.expression)
        node = node.this
    if not isinstance(node, exp.Column) or not isinstance(node.this, (exp.Identifier, exp.Literal)):
        return None
    parts = [part for key in ("catalog", "db", "table", "this") if (part := node.args.get(key))]
    return [scope.name_of(part) for part in (*parts, *fields)]


def _whole(node: exp.Expr, scope: Scope) -> Origins | None:
    """The origins of a node that is not traced part by part."""
    if isinstance(node, (exp.Column, exp.Dot)) and (path := column_path(node, scope)):
        return _column(node, path, scope).origins
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return trace_field(node, scope).origins
    if isinstance(node, _PICKS) and (picked := _picked(node, scope)):
        return picked.origins
    if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
        rows = scope.query(node.this)
        scope.datasets |= rows.datasets
        return derived(rows.influences, "FILTER")
    if isinstance(node, (exp.Query, exp.Values, exp.Table)):
        rows = scope.query(node)
        scope.datasets |= rows.datasets
        return every_origin(rows.items) | rows.influences
    if isinstance(node, exp.Columns) and scope.expanded_column:
        return scope.expanded_column.origins
    if is_star(node):
        return every_origin(expand_star(node, scope, trace_field))
    if isinstance(node, exp.PositionalColumn):
        field = scope.at_position(int(node.name))
        return field.origins if field else NOTHING
    if isinstance(node, exp.Comprehension):
        return _comprehension(node, scope)
    if isinstance(node, exp.Alias) and scope.dialect.name == "clickhouse":
        field = Field(scope.name_of(node.args["alias"]), trace(node.this, scope))
        scope.aliases[node.alias] = field
        return field.origins
    return None


def _comprehension(node: exp.Comprehension, scope: Scope) -> Origins:
    inner = scope.child()
    elements = trace(node.args["iterator"], scope, "TRANSFORMATION")
    variables = (node.args.get(key) for key in ("expression", "position"))
    inner.extend([Field(variable.name, elements) for variable in variables if variable])
    condition = node.args.get("condition")
    return (
        elements | trace(node.this, inner, "TRANSFORMATION") | trace_optional(condition, inner, "CONDITIONAL")
    )


def trace_optional(node: exp.Expr | None, scope: Scope, subtype: Subtype) -> Origins:
    return trace(node, scope, subtype) if isinstance(node, exp.Expr) else NOTHING


def _children(node: exp.Expr, usual: Subtype, **special: Subtype | None) -> Iterator[Part]:
    for key, value in node.args.items():
        step = special.get(key, usual)
        if step and value and key != "unit":
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, exp.Expr):
                    yield child, step


def _parts(node: exp.Expr, name: str, scope: Scope) -> Iterator[Part]:
    if isinstance(node, (exp.Paren, exp.Alias, exp.Ordered, exp.Distinct, exp.IgnoreNulls, exp.Where)):
        return _children(node, "IDENTITY")
    if isinstance(node, (exp.Case, exp.If, exp.Nvl2)):
        return _children(node, "TRANSFORMATION", this="CONDITIONAL")
    if isinstance(node, exp.Filter):
        return _children(node, "IDENTITY", expression="CONDITIONAL")
    if isinstance(node, exp.Window):
        return _window_parts(node, scope)
    if isinstance(node, exp.WithinGroup):
        return _within_group_parts(node)
    if isinstance(node, (exp.Order, exp.Limit, exp.HavingMax)):  # inside an aggregate
        return _children(node, "SORT", this="IDENTITY")
    if isinstance(node, (exp.PropertyEQ, exp.Kwarg)):
        is_map = isinstance(node.parent and node.parent.parent, exp.ToMap)
        is_label = not is_map and not (
            scope.dialect.name == "snowflake" and isinstance(node.this, exp.Column)
        )
        return _children(node, "IDENTITY", this=None if is_label else "IDENTITY")
    if isinstance(node, (exp.Collate, exp.Lambda, exp.NextValueFor)):
        this: Subtype | None = None if isinstance(node, exp.NextValueFor) else "TRANSFORMATION"
        return _children(node, "SORT", this=this, expression=None, expressions=None)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
        return _method_parts(node, scope)
    if isinstance(node, exp.In) and node.args.get("field") and scope.dialect.name in ("clickhouse", "sqlite"):
        return _membership_parts(node, scope)
    return _call_parts(node, name, scope) if name else _children(node, "TRANSFORMATION")


def _call_parts(node: exp.Expr, name: str, scope: Scope) -> Iterator[Part]:
    if isinstance(node, (exp.ArgMax, exp.ArgMin)):
        yield from _children(node, "AGGREGATION", expression="SORT")
    elif isinstance(node, exp.DecodeCase):
        last = len(node.expressions) - 1
        for index, part in enumerate(node.expressions):
            is_result = index > 0 and (index % 2 == 0 or index == last)
            yield part, "TRANSFORMATION" if is_result else "CONDITIONAL"
    elif name == "multiif":
        last = len(node.expressions) - 1
        for index, part in enumerate(node.expressions):
            yield part, "TRANSFORMATION" if index % 2 or index == last else "CONDITIONAL"
    elif isinstance(node, exp.AggFunc) or _AGGREGATE.fullmatch(name) or _COUNT.fullmatch(name):
        step: Subtype = "TRANSFORMATION" if isinstance(node, _OFFSET_FUNCTIONS) else "AGGREGATION"
        parts = [part for part, _ in _children(node, step) if not (_COUNT.fullmatch(name) and is_star(part))]
        if name.endswith("if") and name not in ("countif", "count_if") and len(parts) > 1:
            yield parts.pop(), "CONDITIONAL"
        yield from ((part, step) for part in parts)
    else:
        is_temporal = ("date" in name or "time" in name) and not name.startswith(PLAIN_CALL)
        for part, step in _children(node, "TRANSFORMATION"):
            is_unit = is_temporal and isinstance(node, exp.Anonymous) and part.name.lower() in _DATE_PARTS
            if not (
                is_unit and isinstance(part, exp.Column) and not part.table and not scope.known(part.name)
            ):
                yield part, step


def _window_parts(node: exp.Expr, scope: Scope) -> Iterator[Part]:
    yield node.this, "TRANSFORMATION"
    seen = set()
    definition: exp.Expr | None = node
    while definition is not None:
        yield from _children(definition, "WINDOW", this=None, alias=None)
        name = definition.alias.lower()
        definition = None if name in seen else scope.windows.get(name)
        seen.add(name)


def _within_group_parts(node: exp.WithinGroup) -> Iterator[Part]:
    """A percentile is computed from its ORDER BY. A list is only sorted by it."""
    name = function_name(node.this)
    yield node.this, "AGGREGATION"
    is_sorted_list = any(part in name for part in ("agg", "concat", "list", "array"))
    for key in node.expression.expressions:
        yield key, "SORT" if is_sorted_list else "AGGREGATION"


def _method_parts(node: exp.Dot, scope: Scope) -> Iterator[Part]:
    """In `a.f(x)`, `a` is usually a schema. In DuckDB and T-SQL it can be a column."""
    yield node.expression, "TRANSFORMATION"
    receiver, identifiers = node.this, list[exp.Expr]()
    while isinstance(receiver, exp.Dot) and isinstance(receiver.expression, exp.Identifier):
        identifiers.insert(0, receiver.expression)
        receiver = receiver.this
    if not isinstance(receiver, exp.Identifier):
        yield node.this, "TRANSFORMATION"
    elif _is_lambda_parameter(receiver):
        return
    elif scope.dialect.name in ("duckdb", "tsql") and (
        scope.known(receiver.name) or scope.source([receiver.name])
    ):
        parts = [part.copy() for part in (receiver, *identifiers)]
        yield exp.Column(**dict(zip(("this", "table"), reversed(parts), strict=False))), "TRANSFORMATION"


def _is_lambda_parameter(name: exp.Expr) -> bool:
    function = name.find_ancestor(exp.Lambda)
    while function and name.name.lower() not in (
        parameter.name.lower() for parameter in function.expressions
    ):
        function = function.find_ancestor(exp.Lambda)
    return function is not None


def _membership_parts(node: exp.In, scope: Scope) -> Iterator[Part]:
    """`x IN name`, where the name is a table's."""
    yield node.this, "TRANSFORMATION"
    field = node.args["field"]
    is_value = any(s.known(field.name) or s.alias_key(field.name) in s.aliases for s in scope.outward())
    if isinstance(field, exp.Column) and not is_value:
        schema = field.args.get("table")
        field = exp.Table(this=field.this.copy(), db=schema and schema.copy())
    yield field, "TRANSFORMATION"
