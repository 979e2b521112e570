"""Turn a study and its prepared datasets into jobs."""
