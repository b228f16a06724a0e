from gaspath.models.profile import Profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor


def test_a_retrained_model_keeps_open_alerts_and_an_incompatible_one_is_refused(rig, fleet, cut, tmp_path):
    training = as_records(simulate_fleet(healthy=100, per_fault=5, seed=7))
    profile = rig.monitor.profile
    retrained = fit_monitor(training, profile)
    retrained.save(tmp_path / "retrained")
    training.values = training.values[:, 1:].copy()
    fit_monitor(training, Profile(sensors=profile.sensors[1:], conditions=profile.conditions)).save(tmp_path / "other")

    first, second = cut(2)
    rig.publish(first)
    worker = rig.start()
    rig.drain()
    worker.stop()
    before = {alert.id: alert for alert in rig.alerts()}
    faults = {alert.id for alert in before.values() if alert.kind == "fault" and alert.state != "cleared"}
    assert len(faults) > 15

    rig.publish(second)
    worker = rig.start(model=tmp_path / "other")
    assert worker.ends() == 2
    assert "Cannot take over the state" in worker.log

    worker = rig.start(model=tmp_path / "retrained")
    rig.drain()
    worker.stop()
    after = [alert for alert in rig.alerts() if alert.model_id == retrained.model_id]
    raised = {alert.engine_id for alert in after if alert.state == "raised" and alert.kind in ("fault", "anomaly")}
    faulty = {fleet.engines[engine] for engine in fleet.engine[fleet.fault >= 0]}
    assert raised
    assert raised <= faulty - {before[id].engine_id for id in faults}
    assert not faults & {alert.id for alert in after if alert.state == "cleared"}
    rig.start().says("Ready")  # The old model can take it back.
