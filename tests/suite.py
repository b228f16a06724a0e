"""A pytest plugin for `make test`: how tests are shared between processes, and `--no-skips`."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the run if any test is skipped.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process, so that its fixtures are made once, and all that share a broker too."""
    on_broker = {item.path for item in items if {"broker", "own_broker"} & set(item.fixturenames)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("kafka" if item.path in on_broker else item.path.stem))


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("no_skips") and terminal and terminal.stats.get("skipped"):
        terminal.write_line("\nFAILED: tests were skipped, and --no-skips is set.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
