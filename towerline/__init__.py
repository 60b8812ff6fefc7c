"""Fit an image classifier, ask it, score it and export it.

The work is done in child processes, so nothing here changes the caller's: it imports no TensorFlow, and
none of the packages that a user's own `train.py` or `build.py` would hide.
"""

from towerline.errors import InputError, ProcessError, TowerlineError
from towerline.interface import Model, fit, load
from towerline.results import Answer, Evaluation, Score

__all__ = [
    "Answer",
    "Evaluation",
    "InputError",
    "Model",
    "ProcessError",
    "Score",
    "TowerlineError",
    "fit",
    "load",
]
