PYTHON ?= python3
BIN := .venv/bin
# The tests start many interpreters, each of which would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-versions test-windows lint generate bench programs

demo: .venv/.base
	$(BIN)/python examples/digits/demo.py

test:
	$(MAKE) --no-print-directory -j2 lint programs
	$(BIN)/pytest -q -n auto $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/instrgen --check
	$(BIN)/mypy

# Debian's packages of the programs that some tests need, and that this machine lacks.
unless_found = $(if $(strip $(foreach name,$(1),$(shell command -v $(name)))),,$(2))
MISSING = $(strip \
	$(call unless_found,chromium chromium-browser google-chrome,chromium) \
	$(if $(wildcard /etc/OpenCL/vendors/*.icd),,pocl-opencl-icd) \
	$(call unless_found,c++,g++) \
	$(call unless_found,node,nodejs) \
	$(call unless_found,qemu-aarch64,qemu-user) \
	$(call unless_found,qemu-system-arm,qemu-system-arm) \
	$(call unless_found,x86_64-linux-gnu-gcc,gcc-x86-64-linux-gnu libc6-dev-amd64-cross) \
	$(call unless_found,aarch64-linux-gnu-gcc,gcc-aarch64-linux-gnu libc6-dev-arm64-cross) \
	$(call unless_found,riscv64-linux-gnu-gcc,gcc-riscv64-linux-gnu libc6-dev-riscv64-cross) \
	$(call unless_found,arm-none-eabi-gcc,gcc-arm-none-eabi libnewlib-arm-none-eabi))

programs:
	@[ -z "$(MISSING)" ] \
	|| { [ "$$(id -u)" = 0 ] && apt-get -qq update \
	     && apt-get -qq install --no-install-recommends $(MISSING) >/dev/null; } \
	|| echo "The tests that need these will be skipped: $(MISSING)"

# The tests that meet the operating system, and those that meet Python itself and the libraries.
SYSTEM_TESTS = tests/runtime tests/saving tests/formats tests/test_files.py \
	tests/test_checked_mode.py --ignore tests/saving/test_ray.py --ignore-glob '*tflite*'
VERSION_TESTS = $(SYSTEM_TESTS) tests/test_cli.py tests/test_extending.py tests/instrgen \
	tests/importer/test_loading.py tests/quantization/test_command.py tests/training/test_digits.py
TEST_NEEDS = 'hypothesis>=6.100' 'pytest>=8' 'ruff~=0.17.8' 'scipy>=1.13' \
	'onnxruntime==1.32.0; python_version < "$(NEWEST_PYTHON)"'
CONDA_FORGE = micromamba create -q -y --override-channels -c conda-forge
NEWEST_PYTHON = 3.15

test-versions: .venv-lowest/.ready .venv-newest/.ready
	.venv-lowest/bin/python -m pytest -q $(VERSION_TESTS) $(ARGS)
	.venv-newest/bin/python -m pytest -q $(VERSION_TESTS) $(ARGS)

# Wine's own C library lacks functions that numpy needs, so Microsoft's is used. Python needs real
# streams, hence the pipes.
WINE = WINEPREFIX="$(CURDIR)/.venv-wine/prefix" WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b \
	WINEPATH="Z:$(CURDIR)/.venv-wine/python/Library/bin" \
	PYTHONPATH="Z:$(CURDIR);Z:$(CURDIR)/backends" wine
WINDOWS_PYTHON = $(WINE) .venv-wine/python/python.exe
WINDOWS_DEMO = GLOWPY_CACHE_DIR=.venv-wine/cache $(WINDOWS_PYTHON) examples/digits/demo.py

test-windows: SHELL := bash -o pipefail
test-windows: .venv-wine/.ready
	rm -rf .venv-wine/cache
	$(WINDOWS_DEMO) </dev/null 2>&1 | tail -3
	$(WINDOWS_DEMO) </dev/null 2>&1 | tail -3
	$(WINDOWS_PYTHON) -m pytest -q $(SYSTEM_TESTS) $(ARGS) </dev/null 2>&1 | cat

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

.venv-lowest/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install -q uv
	$(@D)/bin/uv pip install -q --python $(@D) --resolution lowest-direct -e . $(TEST_NEEDS)
	touch $@

.venv-newest/.ready: pyproject.toml
	rm -rf $(@D)
	$(CONDA_FORGE) -p "$(CURDIR)/$(@D)" python=$(NEWEST_PYTHON) pip
	$(@D)/bin/python -m pip install -q -e . $(TEST_NEEDS)
	touch $@

# pip picks dependencies for this system, so it would miss colorama. Later releases of safetensors
# and typer need a library that Wine 8 lacks.
.venv-wine/.ready: pyproject.toml
	rm -rf $(@D)
	$(CONDA_FORGE) -p "$(CURDIR)/$(@D)/python" --platform win-64 python=3.11
	$(PYTHON) -m pip install -q --no-compile --target $(@D)/python/Lib/site-packages \
		--platform win_amd64 --python-version 3.11 --only-binary :all: \
		. colorama safetensors==0.4.2 typer==0.19.0 $(TEST_NEEDS)
	$(WINE) winecfg -v win10
	touch $@
