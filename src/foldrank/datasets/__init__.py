"""Conversion of a raw table to a `Dataset`: column types, curves and leakage checks."""
