PYTHON ?= python3.11
BIN = .venv/bin

.PHONY: iris test lint bench pictures lock

iris: .venv/has-plot  ## train and draw the Iris network
	$(BIN)/python examples/iris.py

test: .venv/has-test
	$(BIN)/python -m pytest -n 2

lint: .venv/has-lint
	$(BIN)/ruff .
	$(BIN)/mypy

bench: .venv/has-bench  ## all of them, or some: make bench ONLY="engine fit"
	$(BIN)/python -m benchmarks $(ONLY)

pictures: .venv/has-plot  ## regenerate docs/pictures
	$(BIN)/python docs/pictures/make.py

lock:  ## pin the newest releases that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv-lock
	.venv-lock/bin/pip install --quiet -e ".[test,lint,bench]"
	.venv-lock/bin/pip freeze --exclude-editable > requirements.lock
	rm -rf .venv-lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each target installs only the extra that it needs, at the versions in the lock file.
.venv/has-%: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements.lock -e ".[$*]"
	touch $@
