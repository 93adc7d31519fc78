"""Click models: each result's relevance, with the bias of its position taken out."""
