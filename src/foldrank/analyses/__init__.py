"""Results that are computed beside the scores."""
