"""From the text of one JSON record to an event."""
