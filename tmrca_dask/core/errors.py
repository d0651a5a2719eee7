"""The ways that work ends early on purpose."""


class TmrcaError(Exception):
    """A failure whose message is meant for the user, and needs no traceback."""

    exit_status = 1


class InputError(TmrcaError):
    """A bad job or input. The message names the file, the key or line, and the mend."""

    exit_status = 2


class Skip(Exception):
    """A unit has no answer, for a scientific reason. Final: the next run does not try it again."""
