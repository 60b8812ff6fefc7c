"""Why a model does not load, or refuses an input."""

from train.host.commands import UserError


class IncompleteModelError(UserError):
    pass


class DamagedModelError(UserError):
    pass


class ShapeError(UserError):
    pass
