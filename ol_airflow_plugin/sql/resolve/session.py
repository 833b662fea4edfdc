"""What a script's names mean at each point: the catalog, the search path, and temporary tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..dialects import Dialect, word_set
from ..limits import MAX_TRACING_STEPS, LimitExceeded
from ..result import Table
from ..syntax.plans import UNKNOWN_NAME, File, Name, Use
from .relations import Dataset, Field, Item, Relation, Wildcard, stored, unknown

_FILE_FORMATS = word_set("avro binaryfile csv delta json orc parquet text")
_FILE_NAME = re.compile(r"/|\.(?:csv|tsv|parquet|json|jsonl|ndjson|xlsx)(?:\.gz|\.zst)?$", re.IGNORECASE)
_RUN_TIME_NAME = "a table's name is only known at run time"


class Session:
    def __init__(
        self,
        dialect: Dialect,
        database: str | None,
        path: Sequence[str],
        catalog: Mapping[str, Mapping[str, str]],
    ) -> None:
        self.dialect = dialect
        self._defaults = _defaults(dialect, database, path)
        self.database, self.path = self._defaults
        self._path_is_default = True
        self._after_transaction: tuple[Name, bool] | None = None
        self._catalog = catalog
        self._catalog_names = {name.lower(): name for name in catalog}
        self._attached: set[str] = set()
        self._permanent: dict[Name, Dataset] = {}
        self._temporary: dict[Name, Dataset] = {}
        self._until_commit: list[tuple[Name, Dataset]] = []
        self._absent: set[Name] = set()  # dropped or renamed away by the script
        self._views: dict[Dataset, tuple[int, Callable[[], Relation]]] = {}
        self._steps = 0
        self.temporary_writes = 0
        self.variables: set[str] = set()
        self.records: dict[str, Relation] = {}
        # Of the statement at hand:
        self.reads: dict[Dataset, None] = {}
        self.returned: set[Dataset] = set()  # targets whose RETURNING rows are a CTE
        self.gaps: dict[str, None] = {}
        self.reads_temporary = False
        self.tables_only = False

    def start_statement(self) -> None:
        self.reads, self.returned, self.gaps, self.reads_temporary = {}, set(), {}, False

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_TRACING_STEPS and not self.tables_only:
            raise LimitExceeded(f"tracing takes more than {MAX_TRACING_STEPS:,} steps")

    def use(self, plan: Use) -> None:
        if plan.attached:
            self._attached.add(plan.attached.lower())
            return
        if plan.drops_temporary:
            self._temporary.clear()
            if not plan.reset:
                return
        before = self._after_transaction or (self.path, self._path_is_default)
        self._after_transaction = before if plan.is_local else None
        if plan.reset:
            self.database, self.path = self._defaults
        elif plan.either and self._is_database(plan.either):
            self.database, self.path = plan.either, ("main",)
        else:
            self.database = plan.database or self.database
            schemas = (plan.either,) if plan.either else plan.schemas
            self.path = self.path if schemas is None else _without_implicit(schemas)
        self._path_is_default = plan.reset

    def end_transaction(self) -> None:
        if self._after_transaction:
            self.path, self._path_is_default = self._after_transaction
        self._after_transaction = None
        for key, dataset in self._until_commit:
            if self._temporary.get(key) is dataset:
                del self._temporary[key]
        self._until_commit.clear()

    def drop_at_commit(self, dataset: Dataset) -> None:
        self._until_commit.append((self._temporary_key(dataset.table.parts), dataset))

    def _is_database(self, name: str) -> bool:
        return name.lower() in self._attached or name.lower() == (self.database or "").lower()

    def key(self, parts: Name) -> Name:
        return parts if self.dialect.case_sensitive_tables else tuple(part.lower() for part in parts)

    def read(self, name: Name | File) -> Dataset:
        dataset = self.find(name)
        if not dataset.temporary:
            self.reads[dataset] = None
            return dataset
        self.reads_temporary = True
        if dataset in self._views and self._views[dataset][0] != self.temporary_writes:
            retrace = self._views.pop(dataset)[1]  # taken out meanwhile, in case it names itself
            dataset.rows = retrace()
            self.follow(dataset, retrace)
        return dataset

    def follow(self, view: Dataset, retrace: Callable[[], Relation]) -> None:
        """A temporary view shows what its temporary tables hold when it is read, not when it was made."""
        self._views[view] = (self.temporary_writes, retrace)

    def find(self, name: Name | File) -> Dataset:
        """The table that a name refers to now. One that is nowhere in evidence is taken to exist."""
        if isinstance(name, File):
            return self._dataset(Table((_location(name.location),), is_file=True))
        if file := self._as_file(name):
            return self.find(file)
        temporary_key = self._temporary_key(name)
        if temporary_key in self._temporary:
            return self._temporary[temporary_key]
        if self.is_temporary(name):
            return self.create_unknown(name, "was filled outside this text")
        candidates = self._candidates(name)
        table = next((table for table in candidates if self._exists(table)), None)
        if table is None and len(name) == 1 and self.dialect.name == "postgres" and name[0].startswith("pg_"):
            table = self._candidates(("pg_catalog", *name))[0]
        if table is None and len(candidates) > 1:
            self.gaps[f"{name[-1]} may be in a later schema of the search path"] = None
        return self._dataset(table or candidates[0])

    def place(self, name: Name) -> Dataset:
        """The permanent table that CREATE or RENAME would give this name to."""
        return self.find(name) if self._as_file(name) else self._dataset(self._candidates(name)[0])

    def _as_file(self, name: Name) -> File | None:
        if self.dialect.name == "duckdb" and len(name) == 1 and _FILE_NAME.search(name[0]):
            return File(name[0])
        is_path = len(name) == 2 and name[0].lower() in _FILE_FORMATS and "/" in name[1]
        return File(name[1]) if is_path else None

    def is_temporary(self, name: Name) -> bool:
        if self.dialect.name in ("tsql", "redshift") and name[-1].startswith(("#", "@")):
            return True
        if len(name) < 2 or name[0].lower() not in self.dialect.temporary_schemas:
            return False
        return not self._exists(self._candidates(name)[0])

    def _temporary_key(self, name: Name) -> Name:
        if self.is_temporary(name):
            return self.key(name[-1:])
        # Here a temporary table lives in a schema, where it hides a permanent one of the same name.
        if self.dialect.name in ("snowflake", "mysql", "oracle"):
            return self.key(self._candidates(name)[0].parts)
        return self.key(name)

    def _candidates(self, name: Name) -> list[Table]:
        if len(name) == 3 and not name[1]:
            usual = "PUBLIC" if self.dialect.name == "snowflake" else next(iter(self._defaults[1]), "dbo")
            name = (name[0], usual, name[2])
        if len(name) == 2 and self.dialect.name == "duckdb" and self._is_database(name[0]):
            name = (name[0], "main", name[1])
        database = (self.database,) if self.database else ()
        if len(name) > 1:
            return [Table((*database, *name) if len(name) == 2 else name)]
        if not self.path:
            return [Table(name, is_unqualified=self._path_is_default)]
        return [
            Table((*database, schema, *name), is_unqualified=self._path_is_default, search_path=self.path)
            for schema in self.path
        ]

    def _exists(self, table: Table) -> bool:
        key = self.key(table.parts)
        if key in self._absent:
            return False
        is_created = key in self._permanent and self._permanent[key].created
        return is_created or self._catalog_name(table) is not None

    def _catalog_name(self, table: Table) -> str | None:
        name = str(table)
        if name in self._catalog:
            return name
        found = self._catalog_names.get(name.lower())
        if found and self.dialect.folds_to and self.dialect.case_sensitive_tables:
            # "Orders" is not orders. But a catalog may be written in the case that people type.
            in_one_case = all(part in (part.lower(), part.upper()) for part in (table.name, found))
            return found if in_one_case or found.endswith("." + table.name) else None
        return found

    def _dataset(self, table: Table) -> Dataset:
        if any(UNKNOWN_NAME in part.lower() for part in table.parts):
            self.gaps[_RUN_TIME_NAME] = None
            return Dataset(table, Relation([Wildcard()]), temporary=True)
        key = table.parts if table.is_file else self.key(table.parts)
        if key not in self._permanent:
            listed = None if table.is_file or key in self._absent else self._catalog_name(table)
            if listed and not self.dialect.folds_to and not self.dialect.case_sensitive_tables:
                table = _spelled_as(table, listed)
            dataset = self._permanent[key] = Dataset(table, Relation())
            columns = self._catalog[listed] if listed else None
            set_columns(dataset, columns.items() if columns else [(None, "")])
        return self._permanent[key]

    def create_temporary(self, name: Name, rows: Relation) -> Dataset:
        dataset = Dataset(Table(name), rows, temporary=True, created=True)
        dataset.rows = Relation(rows.items, rows.influences, rows.datasets, dataset)
        self._temporary[self._temporary_key(name)] = dataset
        return dataset

    def create_unknown(self, name: Name, reason: str) -> Dataset:
        cause = unknown(f"temporary table {name[-1]} {reason}")
        return self.create_temporary(name, Relation([Wildcard(origins=cause)], cause))

    def has_temporary(self, name: Name) -> bool:
        return self._temporary_key(name) in self._temporary

    def remove(self, dataset: Dataset) -> None:
        if dataset.temporary:
            self._temporary.pop(self._temporary_key(dataset.table.parts), None)
        else:
            self._absent.add(self.key(dataset.table.parts))
            self._permanent.pop(self.key(dataset.table.parts), None)

    def add(self, dataset: Dataset) -> None:
        self._absent.discard(self.key(dataset.table.parts))
        self._permanent[self.key(dataset.table.parts)] = dataset


def columns_of(dataset: Dataset) -> list[tuple[str | None, str]]:
    """Names and types in order, with None for a run of columns that are not known."""
    return [(item.name, item.type) if isinstance(item, Field) else (None, "") for item in dataset.rows.items]


def set_columns(dataset: Dataset, columns: Iterable[tuple[str | None, str]]) -> None:
    items: list[Item] = [
        Wildcard((dataset,)) if name is None else Field(name, stored(dataset, name), str(type_))
        for name, type_ in columns
    ]
    dataset.rows = Relation(items, datasets=frozenset([dataset]), base=dataset)


def _defaults(dialect: Dialect, database: str | None, path: Sequence[str]) -> tuple[str | None, Name]:
    if not dialect.has_databases:
        return None, tuple(path) or ((database,) if database else ())
    if dialect.folds_to == "upper":  # connections name these as SQL would
        path = [_as_identifier(schema) for schema in path]
        database = _as_identifier(database) if database and dialect.name == "snowflake" else database
    return database or None, _without_implicit(path)


def _as_identifier(name: str) -> str:
    return name[1:-1] if name.startswith('"') else name.upper()


def _without_implicit(path: Iterable[str]) -> Name:
    schemas = [schema for schema in path if schema and schema not in ("$user", "pg_temp")]
    return tuple([schema for schema in schemas if schema != "pg_catalog"] or schemas)


def _spelled_as(table: Table, listed: str) -> Table:
    parts = tuple(listed.split("."))
    return replace(table, parts=parts) if len(parts) == len(table.parts) else table


def _location(written: str) -> str:
    """Every location has a slash, so that its text is never that of a table."""
    if "/" in written:
        return written
    if "\\" in written:  # Windows takes either separator
        return written.replace("\\", "/")
    return written + "/" if written.startswith("@") else "./" + written
