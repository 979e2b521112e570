"""Ranks, confidence intervals and significance tests, as pure functions of scores and predictions."""

from foldrank.stats.ranks import summarise_ranks

__all__ = ["summarise_ranks"]
