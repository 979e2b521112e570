"""Regression trees on binned features, for gradient boosting."""
