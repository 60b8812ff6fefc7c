"""What the Python interface raises."""


class TowerlineError(Exception):
    pass


class InputError(TowerlineError):
    """The data, a setting or the model cannot be used. The message names the place and the cause."""


class ProcessError(TowerlineError):
    """The process that did the work was stopped, or failed in a way that no input explains."""
