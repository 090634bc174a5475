"""The exceptions that Jumar raises."""


class JumarError(RuntimeError):
    """The base of every error of Jumar's own."""


class SetupError(JumarError):
    """The machine, the installed packages or a setting cannot work. The message gives the fix."""


class CompileError(JumarError):
    """A kernel was refused. The message has the user's file and line, the kernel and the cause."""


class KernelError(JumarError):
    """A running kernel failed. The message has the user's file and line, the kernel, the program and the cause."""


class DistributedError(JumarError):
    """The symmetric heap was misused, or another rank is gone or out of step. The message names the ranks."""


class MissingNameError(AttributeError):
    """A name of the vendor's packages that Jumar does not provide. `hasattr` takes it for a plain absence."""
