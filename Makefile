# Needs Python 3.11 or later, make and a C compiler. Everything else goes into the virtual environment.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/release
BUILD_TYPE ?= Release
C_TESTS ?= OFF
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

# CI turns warnings into errors; a user's newer compiler must not stop the build.
WERROR := $(if $(CI),ON,OFF)
C_FILES = $(shell find csrc tests benchmarks examples -name '*.[ch]')

.PHONY: demo test test-slow bench install lint docs format clean

demo: install
	requant demo

test: C_TESTS := ON
test: install $(VENV)/.test
	ctest --test-dir $(BUILD) --output-on-failure
	pytest -q -n auto --maxprocesses 4 --dist loadfile

# Also asks TensorFlow, TFLite Micro and LiteRT for Arm64 live, where `test` replays their recorded answers.
# The last needs qemu-aarch64 and Debian 12's apt-get.
test-slow: export REQUANT_SLOW_ORACLE_PYTHON := $(abspath $(VENV))-slow/bin/python
test-slow: export REQUANT_OLD_TFLM_PYTHON := $(abspath $(VENV))-old-tflm/bin/python
test-slow: export REQUANT_A76_PYTHON := $(abspath $(VENV))-arm64/cortex-a76/python
test-slow: export REQUANT_A53_PYTHON := $(abspath $(VENV))-arm64/cortex-a53/python
test-slow: install $(VENV)/.test $(VENV)-slow/.ready $(VENV)-old-tflm/.ready $(VENV)-arm64/.ready
	pytest -q --slow $(PYTEST_ARGS)

bench: install $(VENV)/.test
	python -m benchmarks --chart docs/speed.png

# Editable, and incremental: run it again after changing C.
install: $(VENV)/.ready
	$(PIP) --no-build-isolation --editable . -Cbuild-dir=$(BUILD) -Cinstall.strip=false -Ccmake.build-type=$(BUILD_TYPE) \
	  -Ccmake.define.RQ_TESTS=$(C_TESTS) -Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=$(WERROR) \
	  -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON $(DEFINES:%=-Ccmake.define.%)

# Needs clang-format and clang-tidy, and the compile commands that `make test` leaves.
lint: $(VENV)/.test $(VENV)/.lint
	ruff check .
	ruff format --check .
	lint-imports --no-logo
	mypy
	mypy --platform win32 --cache-dir .mypy_cache/win32
	python -m mypy.stubtest requant._native._core
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	.ci/tidy $(BUILD)

docs: install
	python docs/generate_api.py
	python docs/generate_operators.py
	python docs/generate_targets.py

format: $(VENV)/.lint
	ruff format .
	clang-format -i $(C_FILES)

clean:
	rm -rf build $(VENV) $(VENV)-slow $(VENV)-old-tflm $(VENV)-arm64

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1' && $(PIP) --group build
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.package: $(VENV)/.%: $(VENV)/.ready
	$(PIP) --group $*
	touch $@

$(VENV)-slow/.ready $(VENV)-old-tflm/.ready: $(VENV)-%/.ready: $(VENV)/.ready
	$(PYTHON) -m venv $(@D)
	$(BIN)/python -m pip --python $(@D)/bin/python install --quiet --group $*-oracles
	touch $@

$(VENV)-arm64/.ready: $(VENV)/.test tests/install_arm64_oracle
	tests/install_arm64_oracle $(@D)
	touch $@
