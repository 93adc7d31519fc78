"""The three stages, fitted to the host: records in, records out."""
