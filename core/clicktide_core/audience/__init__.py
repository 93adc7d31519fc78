"""Who likes what: features, the tensor model, segments, and each segment's CTRs."""
