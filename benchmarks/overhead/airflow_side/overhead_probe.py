"""Notes taken inside Airflow's processes."""

import json
import os
import resource
import sys


def record(**fields):
    with open(os.environ["OVERHEAD_RECORDS"], "a") as out:
        out.write(json.dumps(fields) + "\n")


def cpu():
    both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in both)


def watch_hooks():
    """Note each hook time that the plugin reports, without the cost of a metrics client."""
    if metrics := sys.modules.get("ol_airflow_plugin.metrics"):
        metrics.timing = lambda name, seconds: record(pid=os.getpid(), hook=seconds)


def mark_start(context):
    record(ti=str(context["ti"].id), pid=os.getpid())
