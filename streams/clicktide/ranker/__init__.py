"""Training data from clicks, and rankers trained on it."""
