"""The store's tables. A change here needs a step in `migrations`.

Times are microseconds since 1970. Jobs, datasets and columns are keyed by hashes of their names, so that
every host gives them the same keys, and no name is too long for an index.
"""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Only INTEGER makes a key SQLite's own row id.
Key = BigInteger().with_variant(Integer(), "sqlite")

# One row, whose meaning no release may change.
header = Table("ol_store", metadata, Column("version", Integer, nullable=False))

events = Table(
    "ol_events",
    metadata,
    # In order of arrival and without holes, so the first and the last id give the count.
    Column("id", Key, primary_key=True, autoincrement=False),
    Column("run_id", Text, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("phase", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("received", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("ol_events_by_run", "run_id", "time", "digest", unique=True),
)

runs = Table(
    "ol_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("job_id", BigInteger, nullable=False),
    Column("parent_run_id", Text),
    # The run's own place in Airflow, or that of its nearest ancestor which has one.
    Column("dag_id", Text),
    Column("dag_run_id", Text),
    Column("task_id", Text),
    Column("map_index", Integer),
    Column("attempt", Text, nullable=False),
    Column("type", Text),
    # The runs of one job whose lineage adds up, such as the mapped instances of one DAG run.
    Column("cohort", BigInteger, nullable=False),
    Column("weight", Integer, nullable=False),
    Column("shape", BigInteger, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("started", BigInteger, nullable=False),
    Column("state", LargeBinary, nullable=False),
    Index("ol_runs_by_time", "started"),
    Index("ol_runs_by_job", "job_id", "started"),
    Index("ol_runs_by_weight", "job_id", "weight", "started"),
    Index("ol_runs_by_cohort", "cohort", "started"),
    Index("ol_runs_by_parent", "parent_run_id"),
    Index("ol_runs_by_dag", "dag_id", "started"),
    Index("ol_runs_by_dag_run", "dag_run_id", "dag_id", "started"),
)

datasets = Table(
    "ol_datasets",
    metadata,
    Column("id", Key, primary_key=True, autoincrement=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("folded", Text, nullable=False),
)

# Which run read or wrote which dataset.
touches = Table(
    "ol_touches",
    metadata,
    Column("dataset_id", BigInteger, primary_key=True),
    Column("is_output", Boolean, primary_key=True),
    Column("started", BigInteger, primary_key=True),
    Column("run_id", Text, primary_key=True),
    sqlite_with_rowid=False,
)

# The rest is the current graph, derived from `runs`. A job that several DAGs start has a row for each, so
# that one DAG's lineage neither replaces another's nor shows to its readers.
jobs = Table(
    "ol_jobs",
    metadata,
    Column("id", Key, primary_key=True, autoincrement=False),
    Column("name_id", BigInteger, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("folded", Text, nullable=False),
    Column("dag_id", Text),
    Column("last_run_id", Text),
    Column("last_started", BigInteger),
    Column("outcome", Text),
    Column("partial", Boolean),
    Column("fingerprint", BigInteger),
    Index("ol_jobs_by_name", "name_id"),
    Index("ol_jobs_by_dag", "dag_id"),
)

edges = Table(
    "ol_edges",
    metadata,
    Column("job_id", BigInteger, primary_key=True),
    Column("dataset_id", BigInteger, primary_key=True),
    Column("is_output", Boolean, primary_key=True),
    Column("dag_id", Text),
    Column("type", Text),
    # JSON: the ids of the inputs that feed this output. NULL is all of the job's inputs.
    Column("sources", Text),
    Column("fields", Text),
    Index("ol_edges_by_dataset", "dataset_id", "is_output"),
)

links = Table(
    "ol_links",
    metadata,
    Column("job_id", BigInteger, nullable=False),
    Column("dag_id", Text),
    Column("source_key", BigInteger, nullable=False),
    Column("source_id", BigInteger, nullable=False),
    Column("source_column", Text, nullable=False),
    Column("target_key", BigInteger, nullable=False),
    Column("target_id", BigInteger, nullable=False),
    # NULL when the source bears on the whole table, as a filter does.
    Column("target_column", Text),
    Column("type", Text),
    Column("subtype", Text),
    Column("masking", Boolean, nullable=False),
    Index("ol_links_by_job", "job_id"),
    Index("ol_links_by_source", "source_id"),
    Index("ol_links_by_target", "target_id"),
    Index("ol_links_by_source_column", "source_key"),
    Index("ol_links_by_target_column", "target_key"),
)
