"""Click models on logs: reading pages, comparing models, and writing what they found."""
