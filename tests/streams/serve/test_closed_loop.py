from benchmarks.buckets import lift_run
from clicktide_core.simulation.world import World


def test_tensor_beats_the_control_by_about_the_true_lift():
    world = World(views=120_000, users=30_000, days=0.5, ctr=0.08, taste_spread=0.7, pages=0)
    lifts = lift_run(world, seed=0)
    assert (lifts["tensor"]["verdict"], lifts["random"]["verdict"]) == ("better", "worse")
    assert all(each["low"] < each["true"] < each["high"] for each in lifts.values())
