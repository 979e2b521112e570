"""Comparison of published scores with the study's own."""
