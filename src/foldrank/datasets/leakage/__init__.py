"""Detection of columns that reveal the target, and of rows that are not independent."""
