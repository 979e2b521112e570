"""Extremely randomised trees on quantiles of intervals of curves."""

from foldrank.classifiers.quant.classifier import Quant

__all__ = ["Quant"]
