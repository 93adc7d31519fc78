"""Flat containers for per-event state, and the form in which it is stored."""
