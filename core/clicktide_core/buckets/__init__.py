"""Bucket tests: who is served by which scheme, and what each bucket's CTR is worth."""
