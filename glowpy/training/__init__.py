"""Gradients of a graph, and a trainer that compiles a whole step into one function."""

from glowpy.training import rules as _rules  # noqa: F401
from glowpy.training.differentiation import gradient, gradients
from glowpy.training.losses import CrossEntropy, SquaredError
from glowpy.training.optimizers import SGD, Adam
from glowpy.training.trainer import Trainer

__all__ = ["SGD", "Adam", "CrossEntropy", "SquaredError", "Trainer", "gradient", "gradients"]
