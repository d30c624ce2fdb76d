"""The one exception that stands for a user's mistake."""


class UserError(ValueError):
    """Bad input or a missing resource. The command line prints it as one line, with no traceback."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return " ".join(f"{self.cause.rstrip('.')}. {self.remedy.rstrip('.')}.".splitlines())
