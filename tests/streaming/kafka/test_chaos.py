from benchmarks.chaos import chaos


def test_a_short_chaos_run_loses_and_repeats_nothing(rig_at, own_broker, fleet):
    counts, dealt = chaos(rig_at(own_broker.address), own_broker, fleet, blows=4)
    assert {"kill", "pause", "restart broker"} <= set(dealt)
    assert counts.pop("alerts") > 50
    assert not any(counts.values()), counts
