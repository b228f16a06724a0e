import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import load_profile
from gaspath.streaming.files import draft_profile, read


def drafted(save, path):
    draft = draft_profile(path)
    return load_profile(save(draft.toml, "profile.toml")), "\n".join(draft.guesses)


def test_a_foreign_export_is_read_by_its_own_draft(save):
    noise = np.random.default_rng(0).normal(size=(60, 4))
    lines = ["Trendbericht", "Triebwerk;Datum;Uhrzeit;Phase;OAT [°C];N1 [%];EGT [°C];Fuel flow;Betriebszeit;Pos;Pilot"]
    lines.append(";;;;;;;kg/h;h;;")
    for i, row in enumerate(noise):
        readings = ";".join(f"{x:.2f}".replace(".", ",") for x in row + np.array([10, 90, 600, 2400]))
        lines.append(f"007;{1 + i // 2:02}.03.2026;{8 + i % 2}:15;{['Takeoff', 'Cruise'][i % 2]};{readings};{i};1;Kim")
    path = save("\n".join(lines) + "\n")
    profile, guesses = drafted(save, path)
    assert (profile.conditions, profile.sensors, profile.load) == (["OAT", "N1"], ["EGT", "Fuel flow"], None)
    assert profile.units == {"OAT": "°C", "N1": "%", "EGT": "°C", "Fuel flow": "kg/h"}
    assert "Engine: Triebwerk" in guesses and "Betriebszeit (a counter)" in guesses and "Pilot (text)" in guesses
    table = read(path, profile)
    assert (table.records.engines, table.records.regimes, table.rejected) == (["007"], ["Cruise", "Takeoff"], [])
    assert table.records.stamp[1, 1] == np.datetime64("2026-03-01T09:15", "us").astype(int)
    np.testing.assert_allclose(table.records.values[:, 0], 600 + noise[:, 2], atol=0.005)


def test_cells_tell_what_names_do_not(save):
    rows = [f"GT{i % 2},2026-03-01 08:{i:02},{i * 7 % 5},{i * 3 % 7},{i * 5 % 9}\n" for i in range(30)]
    profile, _ = drafted(save, save("Anlage,Wann,Active power (MW),Bearing B,Bearing C\n" + "".join(rows)))
    assert (profile.aliases("engine_id"), profile.aliases("time")) == (["Anlage"], ["Wann"])
    assert (profile.load, profile.units) == ("Active power", {"Active power": "MW"})


def test_an_airlines_flight_number_does_not_order_the_rows(save):
    rows = [f"2026-03-{i + 1:02},{[412, 77, 1903][i % 3]},{i * 7 % 5}\n" for i in range(30)]
    profile, _ = drafted(save, save("Date,Flight No,EGT\n" + "".join(rows)))
    assert (profile.aliases("cycle"), profile.sensors) == ([], ["EGT"])


@pytest.mark.parametrize(("dates", "order"), [(["3/1", "3/2", "3/3"], "mdy"), (["1/2", "2/1", "3/3"], None)])
def test_doubtful_dates_are_told(save, dates, order):
    profile, guesses = drafted(save, save("date,EGT\n" + "".join(f"{d}/2026,{i}\n" for i, d in enumerate(dates))))
    assert profile.file.date_order == order
    assert "month first" in guesses


def test_hostile_column_names_stay_names(save):
    path = save('"a""]\nwindow = ""x",b\x1b[31m\\,c.d\n1,2,3\n4,5,7\n')
    profile, _ = drafted(save, path)
    assert read(path, profile).records.values.tolist() == [[1, 2, 3], [4, 5, 7]]
    assert "\x1b" not in draft_profile(path).toml


def test_a_file_without_numbers_is_refused(save):
    with pytest.raises(InputError, match="no header above numbers"):
        draft_profile(save("name,role\nKim,pilot\n"))


def test_a_built_in_profile_is_recognised(save, data):
    profile, _ = drafted(save, data / "turbofan/lifetime.csv.gz")
    assert profile.channels == load_profile("turbofan").channels
