"""Masthead's engine, models and evaluation, in your own process.

Wherever a table is asked for, give a path, or a pandas, Polars or Arrow table. Tables come back in the kind that went in.
"""

from ._call import MastheadWarning, Options, Progress
from ._engine import Ask, Engine
from ._evaluate import Checkup, Evaluation, Settings, check, evaluate
from ._model import Model, Predictions, predict, train
from ._native import Error, Visit
from ._segmenter import Segmenter, segment
from ._shape import Shaped, shape
from ._simulate import World, simulate

__all__ = [
    "Ask",
    "Checkup",
    "Engine",
    "Error",
    "Evaluation",
    "MastheadWarning",
    "Model",
    "Options",
    "Predictions",
    "Progress",
    "Segmenter",
    "Settings",
    "Shaped",
    "Visit",
    "World",
    "check",
    "evaluate",
    "predict",
    "segment",
    "shape",
    "simulate",
    "train",
]
