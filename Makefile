PYTHON ?= python3
BIN := .venv/bin
# The tests start many interpreters, each of which would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint generate bench programs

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
