"""The errors that users can put right themselves."""


class InputError(ValueError):
    """A setting or file is wrong. The message is one line that says what to change."""


class OtherVersionError(InputError):
    """A model was saved under another version of a library, and must be fitted again."""


class LostFileError(InputError):
    """A file that a run can make again is missing or damaged."""


class ReportedElsewhereError(Exception):
    """Rank 0 is telling the user what went wrong, so this process should only leave."""


def require(condition: object, message: str) -> None:
    """Raise ``InputError`` with ``message`` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)
