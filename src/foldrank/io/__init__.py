"""Sources and readers: from files and repositories to raw tables and score tables."""
