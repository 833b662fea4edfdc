"""The spool's folder, the names of its records, and writing them.

A record is written in `tmp/` and renamed into `new/`. The sender moves it to `queue/`, adds a mark
to its name for each destination that has it, and removes it after the last. A file holds one JSON
object a line, and its last whole line counts.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import time
import zlib

from ol_airflow_plugin.delivery.locks import FileLock

VERSION = 1

_BLOCK = 4096
_last_stamp = 0


def new_name(run: str, size: int, for_backend: bool) -> str:
    """A name that sorts after every earlier one of this process, even if the clock steps back."""
    global _last_stamp  # noqa: PLW0603
    _last_stamp = stamp = max(time.time_ns(), _last_stamp + 1)
    return f"{stamp:016x}-{run}-{os.getpid():x}-{size:x}-{'b' if for_backend else 's'}"


def run_key(run_id: str) -> str:
    return f"{zlib.crc32(run_id.encode('utf-8', 'replace')):08x}"


def is_name(name: str) -> bool:
    parts = name.partition(".")[0].split("-")
    return (
        len(parts) == 5
        and (len(parts[0]), len(parts[1])) == (16, 8)
        and all(part and not part.strip("0123456789abcdef") for part in parts[:4])
    )


def time_of(name: str) -> float:
    return int(name[:16], 16) / 1e9


def run_of(name: str) -> str:
    return name[17:25]


def size_of(name: str) -> int:
    """The room that the record takes on disk."""
    return (int(name.split("-")[3], 16) // _BLOCK + 1) * _BLOCK


def is_for_backend(name: str) -> bool:
    """Whether its writer had a backend configured, rather than the store alone."""
    return name.split("-")[4].startswith("b")


class Spool:
    def __init__(self, path: str) -> None:
        self.path = path

    def file(self, name: str) -> str:
        return f"{self.path}/{name}"

    def open(self) -> Spool:
        """Create the folder if need be. Raises OSError unless it is this user's alone."""
        if not os.path.lexists(self.path):
            os.makedirs(
                os.path.dirname(self.path), 0o700 if self._in_shared_folder() else 0o777, exist_ok=True
            )
            with contextlib.suppress(FileExistsError):
                os.mkdir(self.path, 0o700)
        self.check_owner()
        if not os.path.exists(self.file("dropped")):
            self._furnish()
        return self

    def check_owner(self) -> None:
        for folder in (os.path.dirname(self.path), self.path) if self._in_shared_folder() else (self.path,):
            found = os.lstat(folder)
            if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
                raise PermissionError(errno.EACCES, "it is not a folder of this user", folder)
            if found.st_mode & 0o077:
                os.chmod(folder, 0o700)

    def _in_shared_folder(self) -> bool:
        return self.path.startswith(f"/tmp/ol-airflow-{os.geteuid()}-")

    def _furnish(self) -> None:
        for folder in ("tmp", "new", "queue", "rejected", "seen"):
            with contextlib.suppress(FileExistsError):
                os.mkdir(self.file(folder), 0o700)
        with contextlib.suppress(OSError):  # Where there are no named pipes, the sender polls.
            os.mkfifo(self.file("wake"), 0o600)
        os.close(os.open(self.file("dropped"), os.O_WRONLY | os.O_CREAT, 0o600))

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.file(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def has_records(self) -> bool:
        for folder in ("new", "queue"):
            with contextlib.suppress(OSError), os.scandir(self.file(folder)) as entries:
                if any(entries):
                    return True
        return False

    def has_sender(self) -> bool:
        """Asked of the pipe: trying the lock could make a writer believe in a sender that is not there."""
        try:
            os.close(os.open(self.file("wake"), os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    def write(self, run_id: str, line: bytes, for_backend: bool = True) -> str:
        with self.hold(run_id, line, for_backend) as held:
            return held.name

    def hold(self, run_id: str, line: bytes, for_backend: bool = True) -> HeldRecord:
        """Write a record that the sender leaves alone until it is closed, or this process ends."""
        name = new_name(run_key(run_id), len(line), for_backend)
        try:
            return HeldRecord(self, name, line)
        except FileNotFoundError:  # Somebody cleaned up.
            self.open()._furnish()
            return HeldRecord(self, name, line)

    def wake(self, hurry: bool = False) -> None:
        """Tell the sender that there is work. With `hurry` it also cuts its back-off short."""
        with contextlib.suppress(OSError):
            # Opened for reading too, the pipe cannot raise SIGPIPE.
            fd = os.open(self.file("wake"), os.O_RDWR | os.O_NONBLOCK)
            try:
                os.write(fd, b"!" if hurry else b".")
            finally:
                os.close(fd)

    def trim_new(self, max_bytes: int, max_age: float) -> None:
        """Drop the oldest of the records that no sender has taken on."""
        used = dropped = 0
        for name in sorted(filter(is_name, self.names("new")), reverse=True):
            used += size_of(name)
            if used > max_bytes or time.time() - time_of(name) > max_age:
                with contextlib.suppress(OSError):
                    os.unlink(self.file(f"new/{name}"))
                    dropped += 1
        self.count_writer_drops(dropped)

    def count_writer_drops(self, amount: int = 1) -> None:
        """The count is the length of a sparse file, as the disk may be full."""
        with contextlib.suppress(OSError), FileLock(self.file("dropped")) as counter:
            for _ in range(50):
                if counter.acquire():
                    break
                time.sleep(0.001)
            os.ftruncate(counter.fd, os.fstat(counter.fd).st_size + amount)

    def writer_drops(self) -> int:
        try:
            return os.stat(self.file("dropped")).st_size
        except OSError:
            return 0


class HeldRecord:
    def __init__(self, spool: Spool, name: str, line: bytes) -> None:
        self._spool = spool
        self._size = len(line)
        self.name = name
        draft = spool.file(f"tmp/{name}")
        self._lock = FileLock(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            self._lock.acquire()
            _write_all(self._lock.fd, line)
            os.rename(draft, spool.file(f"new/{name}"))
        except BaseException:
            self._lock.close()
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise

    def replace(self, line: bytes) -> None:
        """Add a fuller version, if any. If that is cut short, the earlier line still counts."""
        _write_all(self._lock.fd, line)
        self._size += len(line)
        # A new name puts it after whatever this run recorded in the meantime.
        name = new_name(run_of(self.name), self._size, is_for_backend(self.name))
        os.rename(self._spool.file(f"new/{self.name}"), self._spool.file(f"new/{name}"))
        self.name = name

    def close(self) -> None:
        self._lock.release()

    def __enter__(self) -> HeldRecord:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _write_all(fd: int, content: bytes) -> None:
    while content:
        content = content[os.write(fd, content) :]
