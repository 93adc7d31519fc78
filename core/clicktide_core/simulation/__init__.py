"""A simulated site that knows its true click rates.

`world.World` says what kind of site it is, `simulator.Simulator` holds its truth, and `site.Site`
plays it out as events, under its own choice of stories or a ranker's.
"""
