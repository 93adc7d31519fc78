"""What `clicktide validate` says about a log."""
