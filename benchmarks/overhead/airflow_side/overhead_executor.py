"""LocalExecutor, with a record of what each task took."""

import time

from airflow.executors import local_executor
from airflow.executors.base_executor import BaseExecutor
from overhead_probe import cpu, record

untimed, untimed_worker = BaseExecutor.run_workload, local_executor._run_worker


def timed(workload, **kwargs):
    start, start_cpu = time.monotonic(), cpu()
    try:
        return untimed(workload, **kwargs)
    finally:
        if ti := getattr(workload, "ti", None):
            record(
                ti=str(ti.id),
                run=ti.run_id,
                task=ti.task_id,
                start=start,
                end=time.monotonic(),
                cpu=cpu() - start_cpu,
            )


def timed_worker(**kwargs):
    from airflow.sdk.execution_time.supervisor import WatchedSubprocess

    # When a task's sockets close just before it can be reaped, the supervisor sleeps for a
    # whole heartbeat interval (5 s), with or without lineage. Keep that out of the figures.
    service = WatchedSubprocess._service_subprocess

    def prompt_service(self, max_wait_time, *args, **options):
        return service(self, max_wait_time if self._open_sockets else 0, *args, **options)

    WatchedSubprocess._service_subprocess = prompt_service
    BaseExecutor.run_workload = staticmethod(timed)
    untimed_worker(**kwargs)


class TimedLocalExecutor(local_executor.LocalExecutor):
    def start(self):
        local_executor._run_worker = timed_worker
        super().start()
