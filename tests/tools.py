"""Programs that some tests need."""

import shutil
import subprocess

import pytest


def tool(*names):
    """The path of the first of these programs that is installed. Skips the test if none is."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
