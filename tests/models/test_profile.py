import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import Limit, Profile, built_in_profiles, load_profile


@pytest.mark.parametrize("name", built_in_profiles())
def test_built_in_profiles_load_and_survive_the_model_file(name):
    profile = load_profile(name)
    assert profile.name == name
    assert Profile(**profile.model_dump(mode="json", exclude_defaults=True)) == profile


def test_a_load_may_be_a_sensor_a_condition_or_neither():
    assert Profile(sensors=["a"], conditions=["b"], load="a").channels == ["a", "b"]
    assert Profile(sensors=["a"], conditions=["b"], load="c").channels == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("conditions = []", "sensors is missing"),
        ("sensors = []", "sensors is empty"),
        ("sensors = [EGT]", "not valid TOML.*line 1"),
        ('sensors = ["a"]\ncondition = ["b"]', "did you mean 'conditions'"),
        ('sensors = ["a"]\nconditions = ["a"]', "'a' is listed twice"),
        ('sensors = ["time"]', "cannot name a channel"),
        ('sensors = ["EGT"]\n[units]\negt = "K"', "did you mean 'EGT'"),
        ('sensors = ["a"]\n[limits]\na = 5', "limits.a must be a table"),
        ('sensors = ["a"]\n[limits]\na = { warning = 9, critical = 5 }', "must rise"),
        ('sensors = ["a"]\n[limits]\na = { warning = nan }', "finite"),
        ('sensors = ["a", "b"]\n[columns]\na = "x"\nb = "x"', "to both a and b"),
        ('sensors = ["a"]\n[file]\ntime_zone = "Mars/Olympus"', "unknown time_zone"),
        ('sensors = ["a"]\n[file]\nencoding = "ansi2"', "unknown encoding"),
    ],
)
def test_a_wrong_profile_names_the_file_and_the_fault(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=f"p.toml.*{message}"):
        load_profile(tmp_path / "p.toml")


def test_an_unknown_name_lists_the_built_in_profiles():
    with pytest.raises(InputError, match=r"cmapss.*turbofan"):
        load_profile("turbofna")


def test_an_override_keeps_the_models_channels_and_converts_its_limits():
    trained = Profile(sensors=["a", "b"], units={"a": "K", "b": "bar"}, limits={"a": Limit(warning=373.15)})
    mine = Profile(sensors=["b", "a"], units={"a": "°C"}, columns={"a": "EGT"}).over(trained)
    assert (mine.channels, mine.aliases("a"), mine.units) == (["a", "b"], ["EGT"], {"a": "°C", "b": "bar"})
    assert mine.limits["a"].warning == pytest.approx(100)
    assert mine.conversion(trained) == ([1, 1], [273.15, 0])


def test_an_override_for_another_engine_type_is_refused():
    with pytest.raises(InputError, match="model lacks: TIT"):
        Profile(sensors=["TIT"]).over(load_profile("turbofan"))
