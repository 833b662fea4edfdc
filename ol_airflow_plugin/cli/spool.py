"""Show the events that wait for delivery, and those that were rejected or dropped."""

from __future__ import annotations

import argparse
import dataclasses
import time
from typing import TYPE_CHECKING

from .failure import OK, PROBLEM, UNAVAILABLE, CommandError
from .options import add_home_option, add_json_option, positive, settings_for

if TYPE_CHECKING:
    from ol_airflow_plugin.delivery import SpoolStatus
    from ol_airflow_plugin.delivery.rejects import Reject


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if the spool cannot be used or a destination is failing."
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--retry-rejects", action="store_true", help="send the rejected events again")
    actions.add_argument("--purge-rejects", action="store_true", help="delete the rejected events")
    parser.add_argument(
        "--limit", type=positive, default=20, metavar="N", help="rejects to list (default: 20)"
    )
    add_home_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    from ol_airflow_plugin.delivery import admin

    from . import output

    settings = settings_for(args)
    try:
        if args.retry_rejects or args.purge_rejects:
            done = "retried" if args.retry_rejects else "purged"
            count = (admin.retry_rejects if args.retry_rejects else admin.purge_rejects)(settings)
            if args.json:
                output.print_json({done: count})
            else:
                output.say(f"{done.capitalize()} {count:,} rejected event{'' if count == 1 else 's'}.")
            return OK
        status = admin.spool_status(settings)
        rejects = admin.list_rejects(settings, args.limit) if status.rejects else []
    except OSError as error:
        message = f"The spool {settings.spool_path} cannot be used: {error.strerror}."
        raise CommandError(message, status=UNAVAILABLE) from None
    if args.json:
        output.print_json(dataclasses.asdict(status) | {"latest_rejects": rejects})
    else:
        _show(status, rejects)
    return PROBLEM if status.problem or any(one.error for one in status.destinations) else OK


def _show(status: SpoolStatus, rejects: list[Reject]) -> None:
    from . import output

    stranded = ". `ol-airflow flush` starts one." if status.backlog else ""
    output.facts(
        [
            ("Spool", status.path),
            ("Problem", status.problem and output.styled(status.problem, "red")),
            ("Sender", "running" if status.sender_running else f"not running{stranded}"),
            (
                "Backlog",
                f"{status.backlog:,} ({status.backlog_bytes / 2**20:.1f} MiB)" if status.backlog else 0,
            ),
            ("Oldest", None if status.oldest_age is None else _age(status.oldest_age)),
            ("Delivered", status.delivered),
            ("Retried", status.retried),
            ("Rejects", status.rejects),
            ("Dropped", f"{status.dropped:,} (last: {status.drop_reason})" if status.dropped else 0),
            ("Other users", ", ".join(status.other_spools)),
        ]
    )
    if status.destinations:
        output.say()
        rows = [
            (
                one.name,
                one.waiting,
                _age(time.time() - one.failing_since) if one.failing_since else None,
                output.styled(one.error, "red"),
            )
            for one in status.destinations
        ]
        output.table(("destination", "waiting", "failing for", "error"), rows, right=("waiting",))
    if rejects:
        output.heading("Rejects" if len(rejects) == status.rejects else f"The latest {len(rejects)} rejects")
        output.table(
            ("job", "event", "destination", "reason"),
            [(one.job or one.file, one.event_type, one.destination, one.reason) for one in rejects],
        )
        output.say("Send them again with --retry-rejects, or delete them with --purge-rejects.")


def _age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
