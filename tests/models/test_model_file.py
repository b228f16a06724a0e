import json
import zipfile

import numpy as np
import pytest

from gaspath.models import model_file
from gaspath.models.errors import InputError
from gaspath.models.monitor import Monitor
from tests.fleets import fleet, run


@pytest.fixture
def saved(turbofan_model, tmp_path):
    turbofan_model.save(tmp_path / "fleet.model")
    return tmp_path / "fleet.model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(manifest, list(members.values()))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


def test_a_loaded_model_has_the_same_id_and_verdicts(turbofan_model, saved):
    records = fleet(per_fault=1)
    original, loaded = run(turbofan_model, records), run(Monitor.load(saved), records)
    assert np.array_equal(loaded.score, original.score, equal_nan=True)
    assert loaded.alerts == original.alerts != []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=2), "Upgrade gaspath"),
        (lambda manifest, _: manifest["model"]["items"].update(false_alarm_rate=0.1), "checksum"),
    ],
)
def test_a_newer_or_altered_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(InputError, match=message):
        Monitor.load(saved)


@pytest.mark.parametrize("name", ["model_file:Path", "os:system", "..streaming.fleet:Fleet"])
def test_a_file_can_name_only_stored_classes(saved, name):
    def change(manifest, arrays):
        manifest["model"]["class"] = name
        manifest["checksum"] = model_file._digest(manifest["model"], arrays)

    rewrite(saved, change)
    with pytest.raises(InputError, match="unknown part"):
        Monitor.load(saved)


def test_a_cut_or_missing_file_says_what_to_do(saved):
    saved.write_bytes(saved.read_bytes()[:2000])
    for path in saved, saved.with_name("absent"):
        with pytest.raises(InputError, match="gaspath train"):
            Monitor.load(path)
