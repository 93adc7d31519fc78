"""How many clicks each scheme would have earned on a log, and how sure that is."""
