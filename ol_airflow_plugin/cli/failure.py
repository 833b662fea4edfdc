"""Exit statuses, and the error that ends a command with one."""

OK = 0
PROBLEM = 1  # The command ran and found something wrong: a failed check, a bad line, an unknown name.
USAGE = 2
UNAVAILABLE = 3  # The store, the backend or a file could not be used.


class CommandError(Exception):
    """Ends the command with a message and no traceback. `details` are printed below it, one a line."""

    def __init__(self, message: str, *details: str, status: int = PROBLEM) -> None:
        super().__init__(message)
        self.details = details
        self.status = status
