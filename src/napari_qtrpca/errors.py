"""The exceptions that the package raises on purpose."""


class InputError(ValueError):
    """Something that the user can mend. The message says what is wrong and what to do."""


class Cancelled(Exception):
    """Unwinds a computation whose run was cancelled."""
