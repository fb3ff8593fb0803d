"""The error that is the user's to fix."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show without a traceback."""
