"""Errors, result types, hashing, atomic files and parameter validation, shared by all layers."""
