class StoreError(Exception):
    """The store cannot be opened, read or written. The message holds no password."""


class StoreMissingError(StoreError):
    """Nothing has created the store yet."""


class StoreTooNewError(StoreError):
    """A newer release wrote the store. It was left untouched."""
