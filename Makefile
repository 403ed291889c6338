# TFX and ScaNN have no builds for Python 3.14 or later, and those from 3.12 need glibc 2.39.
GLIBC := $(shell getconf GNU_LIBC_VERSION | cut -d. -f2)
USABLE_PYTHON := $(shell test "$(GLIBC)" -ge 39 && echo ">=3.11,<3.14" || echo 3.11)
BIN := .venv/bin
INSTALLED := .venv/installed
LAYERS := arrays storage schemas bundles logs features models serving \
	evaluation updates components runs pipeline tools cli

ENGINES := build/engines
FLINK_JAR := $(ENGINES)/flink-job-server.jar
FLINK_URL = $(shell $(BIN)/python -c "from apache_beam.utils.subprocess_server import JavaJarServer; \
	print(JavaJarServer.path_to_beam_jar(':runners:flink:1.20:job-server:shadowJar'))")
# --no-deps, because the lock overrides some of TFX's pins. Bytecode makes TFX load three times faster.
INSTALL := $(BIN)/uv pip install --quiet --no-deps --compile-bytecode
COMPILE := $(BIN)/uv pip compile pyproject.toml --override requirements-overrides.txt --universal \
	--python-version 3.11 --no-annotate --quiet --custom-compile-command "make lock" --extra s3 --extra gcs

.PHONY: install install-gpu install-airflow demo test test-manual test-airflow test-flink test-kubeflow test-storage-faults lint lock

install: $(INSTALLED)

install-gpu: $(INSTALLED)
	$(INSTALL) --python $(BIN)/python --requirements requirements-gpu.lock

demo: $(INSTALLED)
	$(BIN)/nextwatch demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

test-manual: $(INSTALLED)
	$(BIN)/pytest tests/manual

install-airflow: $(INSTALLED)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(ENGINES)/airflow
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(ENGINES)/airflow "apache-airflow~=3.4"

test-airflow: install-airflow
	$(BIN)/pytest tests/engines/test_airflow.py

test-storage-faults: $(INSTALLED)
	$(BIN)/pytest -o faulthandler_timeout=0 tests/engines/test_storage_faults.py

test-kubeflow: $(INSTALLED)
	$(BIN)/pytest tests/engines/test_kubeflow.py

# The workers get an environment of their own, with the built wheel in place of this checkout.
test-flink: $(INSTALLED)
	test -f $(FLINK_JAR) || (curl --fail --silent --show-error --location --create-dirs \
		--output $(FLINK_JAR).part $(FLINK_URL) \
		&& mv $(FLINK_JAR).part $(FLINK_JAR)) || echo "Flink's job server cannot be downloaded."
	$(BIN)/uv build --quiet --clear --out-dir $(ENGINES)/dist
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(ENGINES)/worker
	$(INSTALL) --python $(ENGINES)/worker --reinstall-package nextwatch \
		--requirements requirements.lock $(ENGINES)/dist/*.whl
	$(BIN)/pytest tests/engines/test_flink.py

# Checkers cannot follow setup.py's mapping of folders to packages, so links spell it out.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/tree && mkdir -p build/tree/nextwatch
	cp -rs $(CURDIR)/nextwatch/*.py $(addprefix $(CURDIR)/,$(LAYERS)) build/tree/nextwatch
	cd build/tree && $(CURDIR)/$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p nextwatch
	cd build/tree && $(CURDIR)/$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# The override of tensorflow would drop its extra, so the second lock repeats that.
lock: $(BIN)/uv
	$(COMPILE) --extra dev --output-file requirements.lock
	echo "tensorflow[and-cuda]" | $(COMPILE) --extra gpu --override /dev/stdin \
		--constraints requirements.lock --output-file requirements-gpu.lock

# Any Python can install uv, which then finds a usable one, or else downloads it.
$(BIN)/uv:
	$(or $(PYTHON),python3) -m venv --clear build/uv
	build/uv/bin/python -m pip install --quiet uv
	build/uv/bin/uv venv --quiet --seed --allow-existing --python "$(or $(PYTHON),$(USABLE_PYTHON))" .venv
	build/uv/bin/uv pip install --quiet --python $(BIN)/python uv

$(INSTALLED): requirements.lock pyproject.toml setup.py | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --requirements requirements.lock --editable .
	touch $@
