PYTHON ?= python3
BIN := .venv/bin
# The tests start many interpreters, each of which would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint generate bench browser opencl

demo: .venv/.base
	$(BIN)/python examples/digits/demo.py

test:
	$(MAKE) --no-print-directory -j2 lint browser
	$(MAKE) --no-print-directory opencl
	$(BIN)/pytest -q -n auto $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/instrgen --check
	$(BIN)/mypy

# The report's tests need Chromium. They skip where it is missing and this cannot install it.
browser:
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { [ "$$(id -u)" = 0 ] && apt-get -qq update \
	     && apt-get -qq install --no-install-recommends chromium >/dev/null; } \
	|| echo "Chromium is not installed, so the report's tests will be skipped."

# Likewise, the OpenCL example's tests need a driver, such as PoCL.
opencl:
	@ls /etc/OpenCL/vendors/*.icd 2>/dev/null \
	|| { [ "$$(id -u)" = 0 ] && apt-get -qq update \
	     && apt-get -qq install --no-install-recommends pocl-opencl-icd >/dev/null; } \
	|| echo "No OpenCL driver is installed, so the example's tests will be skipped."

generate: .venv/.base
	$(BIN)/instrgen

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

# Most of these modules are never imported, so compiling them would be wasted.
.venv/.test: .venv/.base
	$(BIN)/pip install -q --no-compile -e '.[test]'
	touch $@

# OpenVINO pulls in a telemetry client, and works without it.
.venv/.bench: .venv/.base
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/pip uninstall -q -y openvino-telemetry
	touch $@
