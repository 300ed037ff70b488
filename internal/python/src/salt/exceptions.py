"""The exceptions that extensions raise and catch."""


class SaltException(Exception):
    """The base of them all. Its message reaches the operator as it is."""

    def __init__(self, message: object = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    """A function could not do its work. Info holds details."""

    def __init__(self, message: object = "", info: object = None) -> None:
        self.error, self.info = str(message), info
        super().__init__(f"{message} Details: {info}" if info else message)
        self.strerror_without_changes = self.strerror


class SaltInvocationError(SaltException, TypeError):
    """A function was called with the wrong arguments."""


class ArgumentValueError(CommandExecutionError):
    """An argument has a bad value."""


class CheckError(CommandExecutionError):
    """A check failed."""


class CommandNotFoundError(SaltException):
    """A program is not installed."""


class LoaderError(SaltException):
    """A module cannot be loaded."""


class MinionError(SaltException):
    """The minion could not do something, such as fetch a file."""


class SaltClientError(SaltException):
    """A job could not be published."""


class SaltConfigurationError(SaltException):
    """An option is wrong."""


class SaltRenderError(SaltException):
    """A file cannot be rendered."""


class SaltRunnerError(SaltException):
    """A runner failed."""


class SaltSystemExit(SystemExit):
    """The work must stop."""


class SaltTimeoutError(SaltException):
    """Something took too long."""


class SaltReqTimeoutError(SaltException):
    """The master did not answer."""


class TimedProcTimeoutError(SaltException):
    """A program took too long."""


class NotImplemented(SaltException):
    """Something is not supported."""
