"""File locks that end with their process, and that a fork does not keep alive."""

from __future__ import annotations

import contextlib
import fcntl
import os

_open_locks: set[FileLock] = set()


class FileLock:
    """An open file, on which `acquire` takes an exclusive `flock`. Closing it lets go."""

    def __init__(self, path: str, flags: int = os.O_RDWR | os.O_CREAT) -> None:
        self.fd = os.open(path, flags, 0o600)
        _open_locks.add(self)

    @classmethod
    def inherited(cls, fd: int) -> FileLock:
        lock = cls.__new__(cls)
        lock.fd = fd
        os.set_inheritable(fd, False)
        _open_locks.add(lock)
        return lock

    def acquire(self) -> bool:
        try:
            fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        """Let go and close, also for a copy that a fork has kept unnoticed."""
        if self.fd >= 0:
            with contextlib.suppress(OSError):
                fcntl.flock(self.fd, fcntl.LOCK_UN)
        self.close()

    def read(self) -> bytes:
        return os.pread(self.fd, 4096, 0)

    def write(self, content: bytes) -> None:
        os.pwrite(self.fd, content, 0)
        os.ftruncate(self.fd, len(content))

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        _open_locks.discard(self)
        if fd >= 0:
            with contextlib.suppress(OSError):
                os.close(fd)

    def __enter__(self) -> FileLock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close_in_child() -> None:
    for lock in tuple(_open_locks):
        lock.close()


os.register_at_fork(after_in_child=_close_in_child)
