"""The HTTP server: ranking, events, and live updates, from a learner held in memory.

The learner is touched only on the event loop, so no request sees it half way through a change.
"""
