import pytest

from gaspath.models.profile import Profile
from gaspath.streaming.files import read


@pytest.fixture
def save(tmp_path):
    def save(content, name="export.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def load(save):
    """Reads each text as a file, with a profile of EGT and FF unless told otherwise."""

    def load(*contents, **profile):
        paths = [save(content, f"file{i}.csv") for i, content in enumerate(contents)]
        return read(paths, Profile(**{"sensors": ["EGT", "FF"], **profile}))

    return load
