"""What the package raises."""


class Error(Exception):
    """The base of every error here. Its text is the cause, followed by the place."""

    def __init__(
        self, text: str, position: tuple[int, int] | None = None, symbol: str | None = None, log: str = ""
    ) -> None:
        super().__init__(text)
        self.position = position
        """The line and column in text input, each counted from 1."""
        self.symbol = symbol
        """The function or variable at fault, spelled like `@kernel`."""
        self.log = log
        """What debugging flags, or a kernel, printed before the error."""


class UsageError(Error, ValueError):
    """An option or an argument is wrong."""


class CompileError(Error):
    """The input is invalid, or needs something that the target does not have."""


class RunError(Error):
    """The code cannot be loaded, the launch does not fit its kernel, or the kernel faulted."""


class InternalError(Error):
    """A bug in warpsmith."""


class CompileWarning(UserWarning):
    """Something in the input was left out, or is suspect."""
