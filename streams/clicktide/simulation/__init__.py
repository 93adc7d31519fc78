"""Simulated logs as files."""
