"""Errors that the user can put right."""

_OPTION = " On the command line: "


class InputError(Exception):
    """Bad input. `cause` says what is wrong and `remedy` says what to do about it."""

    def __init__(self, cause: str, remedy: str = "", option: str = "") -> None:
        """`option` is how a command does what the remedy says."""
        self.cause, self.remedy = cause, remedy + (f"{_OPTION}{option}" if option else "")
        super().__init__(cause, self.remedy)

    @property
    def remedy_in_window(self) -> str:
        return self.remedy.partition(_OPTION)[0]

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class TrustError(InputError):
    """The model file can run code, and the user has not agreed to that."""


class ChoiceError(InputError):
    """The user must choose, and `choices` may list what among."""

    def __init__(
        self, cause: str, remedy: str = "", option: str = "", *, choices: tuple[str, ...] = ()
    ) -> None:
        super().__init__(cause, remedy, option)
        self.choices = choices


class ClassError(ChoiceError):
    """The labels and the model's classes do not go together, until the user says how."""


class LabelError(ChoiceError):
    """A cue's masks mark several things, and the user must say which it is."""


class UntrainableError(InputError):
    """The model can be run here, but not retrained."""


class OverlapError(InputError):
    """Some training images are audited too. Leaving them out of the training would mend it."""


class MissingScoreError(InputError):
    """A closed model's table has no row for an image that the audit asks about."""


class MapError(Exception):
    """An attribution map failed, perhaps only for lack of memory. The verdicts stand without it."""


def first_line(error: BaseException) -> str:
    """Return the first line of an error's message.

    Keras and transformers follow their message with a long dump.
    """
    return str(error).partition("\n")[0][:300] or last_line(error)


def last_line(error: BaseException) -> str:
    """Return the last line of an error's message.

    torch puts a traceback in front of the message of an error inside TorchScript.
    """
    lines = str(error).strip().splitlines()
    return lines[-1][:300] if lines else type(error).__name__


def os_reason(error: OSError) -> str:
    """Return the system's words for a failure, without the path that `str(error)` would add."""
    return (error.strerror or type(error).__name__).lower()
