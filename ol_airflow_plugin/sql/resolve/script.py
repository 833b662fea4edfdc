"""Runs through a script's plans in order, carrying the session from one to the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..limits import LimitExceeded
from ..result import Analysis, Gap, Statement, StatementKind
from ..syntax import plans
from ..syntax.depth import room_to_recurse
from ..syntax.script import Parsed, excerpt, tables_only
from .definitions import apply_rename, apply_touch, trace_create, trace_transfer
from .ledger import Ledger, sorted_tables
from .modifications import trace_change, trace_insert
from .queries import define_cte, trace_query
from .relations import Dataset, Relation
from .scope import Scope
from .session import Session

_MAX_GAPS_PER_STATEMENT = 20
_CAUSE_LENGTH = 200
_KINDS: dict[type, StatementKind] = {
    plans.Insert: "insert",
    plans.Create: "create",
    plans.Transfer: "copy",
    plans.Rename: "rename",
    plans.Use: "other",
}


def trace_script(script: Sequence[Parsed], session: Session) -> Analysis:
    ledger = Ledger()
    inputs: set[Dataset] = set()
    statements, gaps = [], []
    for index, parsed in enumerate(script):
        session.start_statement()
        ledger.written = {}
        _trace_statement(parsed, session, ledger)
        inputs.update(session.reads)
        statements.append(
            Statement(index, _kind(parsed.plan), sorted_tables(session.reads), tuple(ledger.written))
        )
        if session.gaps:
            text = excerpt(parsed)
            gaps += [
                Gap(index, text, cause[:_CAUSE_LENGTH])
                for cause in list(session.gaps)[:_MAX_GAPS_PER_STATEMENT]
            ]
    for index in _rolled_back(script):
        statements[index] = replace(statements[index], rolled_back=True)
    return Analysis(sorted_tables(inputs), *ledger.results(), tuple(statements), tuple(gaps))


def _trace_statement(parsed: Parsed, session: Session, ledger: Ledger) -> None:
    session.tables_only = parsed.tables_only
    if parsed.gap:  # first, so that it is never among those cut off
        session.gaps = {parsed.gap: None, **session.gaps}
    try:
        with room_to_recurse(parsed.depth):
            _trace(parsed.plan, Scope(session, trace_query), ledger)
    except Exception as error:  # no text may raise, whatever tree sqlglot makes of it
        cause = str(error) if isinstance(error, LimitExceeded) else "its columns could not be traced"
        if parsed.tables_only:
            session.gaps.setdefault(cause)
        else:
            _trace_statement(tables_only(parsed.piece, session.dialect, cause), session, ledger)


def _trace(plan: plans.Plan, scope: Scope, ledger: Ledger) -> Relation:
    """Apply a plan, and return the rows that it yields."""
    session = scope.session
    if isinstance(plan, plans.Insert):
        return trace_insert(plan, scope, ledger)
    if isinstance(plan, plans.Change):
        return trace_change(plan, scope, ledger)
    if isinstance(plan, plans.With):
        return _trace_with(plan, scope.child(), ledger)
    if isinstance(plan, plans.Read):
        return _trace_read(plan, scope)
    if isinstance(plan, plans.Create):
        trace_create(plan, scope, ledger)
    elif isinstance(plan, plans.Transfer):
        trace_transfer(plan, scope, ledger)
    elif isinstance(plan, plans.Touch):
        apply_touch(plan, session, ledger)
    elif isinstance(plan, plans.Rename):
        apply_rename(plan, session, ledger)
    elif isinstance(plan, plans.Use):
        session.use(plan)
    elif isinstance(plan, plans.Several):
        for part in plan.plans:
            _trace(part, scope, ledger)
    elif plan.kind in ("commit", "rollback"):
        session.end_transaction()
    elif plan.gap:
        session.gaps[plan.gap] = None
        if plan.temporary:  # else a later read would take it for a permanent table
            session.create_unknown(plan.temporary, "was made by a statement that is not understood")
    return Relation()


def _trace_with(plan: plans.With, scope: Scope, ledger: Ledger) -> Relation:
    for cte in plan.ctes:
        if isinstance(cte.body, plans.Read):
            define_cte(cte.name, cte.columns, cte.body.queries[0], plan.recursive, scope)
        else:
            scope.ctes[scope.cte_key(cte.name)] = _trace(cte.body, scope, ledger).renamed(cte.columns)
    return _trace(plan.body, scope, ledger)


def _trace_read(plan: plans.Read, scope: Scope) -> Relation:
    session = scope.session
    results = [scope.query(query) for query in plan.queries]
    rows = results[0] if results else session.records.get((plan.cursor or "").lower())
    session.variables.update(name.lower() for name in plan.variables)
    if plan.record and rows:
        session.records[plan.record.lower()] = rows
    if plan.gap:
        session.gaps[plan.gap] = None
    return rows or Relation()


def _kind(plan: plans.Plan) -> StatementKind:
    if isinstance(plan, plans.With):
        return _kind(plan.body)
    if isinstance(plan, plans.Several):
        return _kind(plan.plans[0])
    if isinstance(plan, (plans.Inert, plans.Read, plans.Change, plans.Touch)):
        return plan.kind
    return _KINDS[type(plan)]


def _rolled_back(script: Sequence[Parsed]) -> list[int]:
    """The statements that a ROLLBACK undoes: those since the BEGIN, COMMIT or savepoint before it."""
    undone: list[int] = []
    pending: list[int] = []
    savepoints: dict[str | None, int] = {}
    is_open = False
    for index, (_, plan, *_) in enumerate(script):
        kind = _kind(plan)
        savepoint = plan.savepoint if isinstance(plan, plans.Inert) else None
        if kind == "savepoint":
            savepoints[savepoint] = len(pending)
        elif kind in ("rollback", "rollback_to_savepoint"):
            kept = savepoints.get(savepoint, 0)
            undone += pending[kept:]
            del pending[kept:]
            is_open = savepoint in savepoints
        elif kind == "commit" or (kind == "begin" and not is_open):
            pending, savepoints, is_open = [], {}, kind == "begin"
        elif kind != "begin":
            pending.append(index)
    return undone
