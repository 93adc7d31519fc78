"""Putting a log in order of time, in bounded memory."""
