"""Exceptions and warnings. A file that cannot be opened raises `OSError`, and an unknown keyword `TypeError`."""


class KepflowError(Exception):
    """The base of kepflow's exceptions."""


class InputError(KepflowError, ValueError):
    """A file, a table or other data is wrong. The message gives the place and the cause."""


class SettingError(KepflowError, ValueError):
    """A keyword is out of its range, or does not go with another."""


class LimitError(KepflowError):
    """The job is past one of the stated limits."""


class NoAdapterError(KepflowError):
    """The job needs an adapter, and there is none, or none of that name."""


class DeviceError(KepflowError):
    """The device failed. The next job opens it anew, but a GFlowNet that was on it is lost."""


class ShaderError(KepflowError):
    """An environment's WGSL does not compile."""


class RuleError(KepflowError):
    """An environment, or its reward, breaks a rule."""


class DivergedError(KepflowError):
    """The loss stopped being a finite number."""


class SolverError(KepflowError):
    """The LP or MIP solver failed."""


class UnfinishedError(KepflowError):
    """The job ended early, with nothing to give."""


class KepflowWarning(UserWarning):
    """What the command would say on standard error, such as that a column was ignored."""


class NotFinalWarning(KepflowWarning):
    """A result's `outcome` is not "done"."""
