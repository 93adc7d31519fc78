"""From clicks to training data, and from training data to a linear ranker."""
