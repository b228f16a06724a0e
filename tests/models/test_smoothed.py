import numpy as np
import pytest

from gaspath.models import model_file
from gaspath.models.classifiers import RELMSRC
from gaspath.models.errors import InputError
from gaspath.models.records import Event
from gaspath.models.smoothed import CALM_FLIGHTS, DIAGNOSERS, SmoothedDiagnoser
from gaspath.models.stages import History, Level, Readings
from gaspath.models.state import new_state

CLASSES = ["first", "second"]
NOISE = np.array([1.0, 0.1, 10.0, 1.0])


def readings_of(shift, seed=0, noise=1.0):
    """Two blocks of three sensors and a condition, from (flights, engines, channels) shifts in standard deviations."""
    rng = np.random.default_rng(seed)
    flights, engines, _ = shift.shape
    flight, block, slot = np.indices((flights, 2, engines)).reshape(3, -1)
    level = 100 + 5 * rng.normal(size=(2, engines, 4))
    corrected = NOISE * (level[block, slot] + shift[flight, slot] + noise * rng.normal(size=(len(slot), 4)))
    return Readings(
        slot=slot,
        stamp=np.c_[flight + 1, flight],
        flight=flight + 1,
        block=block,
        usable=np.ones(len(slot), bool),
        values=corrected,
        corrected=corrected,
        masked=np.zeros(corrected.shape, bool),
        event=np.zeros(len(slot), np.int8),
        event_channel=np.full(len(slot), -1, np.int16),
        doubted=np.zeros(len(slot), bool),
        lost=np.zeros(corrected.shape, bool),
    )


def history_of(engines=240, flights=40, labelled=True, onset=20):
    fault = np.where(np.arange(flights)[:, None] >= onset, np.arange(engines) % 4, 3)
    fault[(fault > 1) | (not labelled)] = -1
    shift = np.eye(4)[fault] * (fault >= 0)[..., None] * np.linspace(2, 20 if onset == 0 else 8, engines)[:, None]
    readings = readings_of(shift)
    labels = fault[readings.flight - 1, readings.slot]
    return History(readings, engines, 3, 2, CLASSES * labelled, labels, np.full((2, 4), 1e-6))


def rows_of(readings, rows):
    return Readings(*(column[rows] for column in readings))


def judge(detector, readings):
    return detector.judge(new_state(detector.fields(), readings.slot.max() + 1), readings, trace=True)


def one_engine(*stretches, event=None, channel=-1):
    """Stretches of (flights, shift of the first sensor), with an event on the first record of the last."""
    shift = np.concatenate([np.full(flights, size, float) for flights, size in stretches])
    readings = readings_of(shift[:, None, None] * np.eye(4)[0], seed=1, noise=0.1)
    row = -2 * stretches[-1][0]
    readings.event[row], readings.event_channel[row] = event or Event.NONE, channel
    return readings


def cleared_at(readings, verdicts):
    return readings.flight[verdicts.suspects.row[verdicts.suspects.level == Level.CLEAR]].tolist()


@pytest.fixture(scope="module")
def detector():
    return SmoothedDiagnoser(RELMSRC(60, atoms_per_class=30), 0.01).fit(history_of())


@pytest.fixture(scope="module")
def unlabelled():
    return SmoothedDiagnoser(RELMSRC(60), 0.01).fit(history_of(labelled=False))


def test_scores_follow_the_published_equations(detector):
    readings = rows_of(history_of().readings, history_of().readings.slot == 0)
    sensors = readings.corrected.reshape(-1, 2, 4)[..., :3]
    average, vectors = 0, []
    for deviation in (sensors[10:] - sensors[:10].mean(axis=0)) / detector.noise_[:, :3]:
        average = 0.3 * deviation + 0.7 * average
        vectors.append(average.ravel())
    outputs = detector.model_.decision_function(vectors)
    margin = outputs[:, 1:].max(axis=1) - outputs[:, 0]
    score = judge(detector, readings).score
    assert np.isnan(score[:20]).all()
    np.testing.assert_allclose(score[21::2], 1 + (margin - detector.threshold_) / detector.span_, atol=1e-6)
    np.testing.assert_allclose(detector.noise_, [NOISE, NOISE], rtol=0.05)


@pytest.mark.parametrize("fitted", ["detector", "unlabelled"])
def test_new_healthy_engines_are_flagged_at_the_rate_asked(fitted, request):
    readings = readings_of(np.zeros((40, 500, 4)), seed=5)
    score = judge(request.getfixturevalue(fitted), readings).score
    assert 0.005 < np.mean(score[(readings.flight > 10) & (readings.block == 1)] > 1) < 0.02


def test_a_fault_is_one_named_episode_with_its_onset_and_size(detector):
    readings = one_engine((20, 0), (30, 5), (30, 0))
    verdicts = judge(detector, readings)
    suspects = verdicts.suspects
    assert suspects.level[0] == Level.SUSPECT and Level.WARNING in suspects.level
    assert len(np.unique(suspects.onset[:, 0])) == 1 and 21 <= suspects.onset[0, 0] <= 22
    assert cleared_at(readings, verdicts) == [readings.flight[1::2][verdicts.lane[1::2] == 0].max() + CALM_FLIGHTS]
    (settled,) = np.flatnonzero(suspects.revised)
    np.testing.assert_allclose(suspects.shift[settled, :, 0], 5, rtol=0.1)
    assert suspects.causes[settled, 0] > 0.9


def test_without_labels_the_cause_is_unknown(unlabelled):
    suspects = judge(unlabelled, one_engine((20, 0), (20, 9))).suspects
    assert suspects.level[-1] == Level.CRITICAL and (suspects.causes == [1]).all()


def test_a_constant_channel_may_move_by_its_rounding():
    history, readings = history_of(labelled=False), one_engine((20, 0), (20, 0))
    history.readings.corrected[:, 1] = readings.corrected[:, 1] = 7
    history.noise_floor[:, 1] = 0.04
    readings.corrected[50, 1] += 0.1
    assert (judge(SmoothedDiagnoser(RELMSRC(60), 0.01).fit(history), readings).lane < 0).all()


def test_an_engine_that_reports_one_regime_is_still_diagnosed(detector):
    readings = one_engine((20, 0), (20, 5))
    verdicts = judge(detector, rows_of(readings, readings.block == 1))
    assert (verdicts.score[10:20] < 1).all() and (verdicts.score[24:] > 1).all()
    assert verdicts.suspects.causes[-1].argmax() == 0


@pytest.mark.parametrize("event", [Event.WASH, Event.SHOP_VISIT, Event.SENSOR_CHANGE, Event.ENGINE_CHANGE])
def test_the_step_after_maintenance_is_no_fault(detector, event):
    verdicts = judge(detector, one_engine((20, 0), (20, 6), event=event))
    assert (verdicts.lane < 0).all() and np.isfinite(verdicts.score[-1])


@pytest.mark.parametrize(
    ("event", "channel", "cleared"),
    [
        (Event.WASH, -1, []),
        (Event.ACKNOWLEDGE, -1, []),
        (Event.SENSOR_CHANGE, 1, []),
        (Event.SENSOR_CHANGE, 0, [40 + CALM_FLIGHTS]),
        (Event.SHOP_VISIT, -1, [41]),
    ],
)
def test_only_work_that_could_mend_a_fault_ends_its_alert(detector, event, channel, cleared):
    readings = one_engine((20, 0), (20, 6), (20, 6), event=event, channel=channel)
    verdicts = judge(detector, readings)
    assert cleared_at(readings, verdicts) == cleared
    assert (verdicts.lane[-1] == 0) == (not cleared)


def test_batches_and_a_saved_model_give_the_same_bits(detector, tmp_path):
    rng = np.random.default_rng(0)
    readings = history_of(engines=12, flights=60).readings
    readings.event[rng.integers(len(readings.slot), size=15)] = rng.integers(1, 6, 15)
    readings.usable[rng.integers(len(readings.slot), size=100)] = False
    whole = judge(detector, readings)
    model_file.save(detector, tmp_path / "model")
    loaded = model_file.load(tmp_path / "model")
    state, cuts = new_state(loaded.fields(), 12), np.sort(rng.integers(len(readings.slot), size=150))
    parts = [loaded.judge(state, rows_of(readings, rows)) for rows in np.split(np.arange(len(readings.slot)), cuts)]
    assert np.array_equal(np.concatenate([part.score for part in parts]), whole.score, equal_nan=True)
    for name in "level", "revised", "onset", "shift", "symptom", "causes":
        assert np.array_equal(np.concatenate([getattr(p.suspects, name) for p in parts]), getattr(whole.suspects, name))


def test_cases_that_are_faulty_from_their_first_record_are_learnt():
    detector = SmoothedDiagnoser(RELMSRC(60), 0.01).fit(history_of(onset=0))
    verdicts = judge(detector, one_engine((20, 0), (20, 15)))
    assert verdicts.lane[-1] == 0 and verdicts.suspects.causes[-1].argmax() == 0


@pytest.mark.parametrize("name", DIAGNOSERS)
@pytest.mark.parametrize(("engines", "flights"), [(24, 40), (1, 120)])
def test_every_diagnoser_learns_from_little_data(name, engines, flights):
    history = history_of(engines, flights, onset=flights // 2)
    verdicts = judge(DIAGNOSERS[name](0.01, 0).fit(history), one_engine((20, 0), (20, 2.5 if engines == 1 else 4)))
    assert verdicts.lane[39] < 0 and verdicts.lane[-1] == 0


def test_histories_no_longer_than_the_warm_up_are_refused():
    with pytest.raises(InputError, match="longer histories"):
        DIAGNOSERS["relm"](0.01, 0).fit(history_of(flights=10))
