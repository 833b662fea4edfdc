"""Tells a fault of ours from an exception that the task's own signal handler raised while our code ran."""

from __future__ import annotations

import signal
import traceback


def is_from_handler(error: BaseException) -> bool:
    """Swallowing such an exception would cost the task its timeout."""
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))
