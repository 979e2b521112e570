"""Builders that turn stored results into the blocks of each section."""
