# Each target sets up what it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
# Add `,transfer` to test the image method too. It installs PyTorch.
EXTRAS ?= dev,fast
BIN := .venv/bin
SOURCES := $(shell find models streaming -name __pycache__ -prune -o -print)

# A strict editable install is one that mypy can follow. It is made again after an edit, to take in new files.
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt \
	--config-settings editable_mode=strict --editable

.PHONY: demo test kafka lint deploy constraints

demo: .venv/installed
	$(BIN)/gaspath demo

test: .venv/installed-$(EXTRAS)
	$(BIN)/pytest -p tests.suite -n 2 --dist loadgroup -ra $(ARGS)

kafka: .venv/installed
	$(BIN)/python tests/broker.py $(ARGS)

lint: .venv/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p gaspath.models -p gaspath.streaming

# The dashboards and the AsyncAPI file.
deploy: .venv/installed-$(EXTRAS)
	$(BIN)/python -m deploy.generate

# Pin what is not pinned yet, for every platform; ARGS=--upgrade moves the pins. PyTorch's build depends on the machine.
constraints: .venv/installed-$(EXTRAS)
	echo torch | $(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --excludes - \
		--no-header --no-annotate --output-file constraints.txt $(ARGS) pyproject.toml

.venv/installed: pyproject.toml constraints.txt $(SOURCES) | $(BIN)/pip
	@echo 'Installing gaspath into .venv...'
	@$(INSTALL) .
	@touch $@

.venv/installed-$(EXTRAS): pyproject.toml constraints.txt $(SOURCES) | $(BIN)/pip
	@echo 'Installing gaspath and its development tools into .venv...'
	@$(INSTALL) '.[$(EXTRAS)]'
	@touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("gaspath needs Python 3.11+: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
