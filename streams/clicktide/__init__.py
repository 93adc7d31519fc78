"""Clicktide: streaming CTR estimates, audience segments and click models."""
