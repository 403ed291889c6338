PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LAYERS := schemas features models serving components pipeline

.PHONY: install demo test lint lock

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/nextwatch demo

test: $(INSTALLED)
	$(BIN)/pytest

# Checkers cannot follow setup.py's mapping of folders to packages, so links spell it out.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/tree/nextwatch
	for layer in $(LAYERS); do ln -sfn ../../../$$layer build/tree/nextwatch/$$layer; done
	MYPYPATH=build/tree $(BIN)/mypy -p nextwatch
	PYTHONPATH=build/tree $(BIN)/lint-imports

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --override requirements-overrides.txt \
		--universal --python-version 3.11 --no-annotate --quiet \
		--custom-compile-command "make lock" --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

# --no-deps, because the lock overrides some of TFX's pins. Bytecode makes TFX load three times faster.
$(INSTALLED): requirements.lock pyproject.toml setup.py | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python --quiet --no-deps --compile-bytecode \
		--requirements requirements.lock --editable .
	touch $@
