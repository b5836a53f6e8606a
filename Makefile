# Every target sets up what it needs in $(VENV). The install is editable: it rebuilds on import.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/$(notdir $(abspath $(VENV)))
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin
OTHER_BUILDS = from kernsens._core import AVAILABLE, ISA; print(*(i for i in AVAILABLE if i != ISA))
BUILD_REQUIRES = import tomllib; \
  print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

.PHONY: demo test lint bench accuracy emulation calibration selection decisions streams costs figures sanitize oldest packaging clean
.PRECIOUS: $(VENV)/.has-%

demo: $(VENV)/.has-cli
	$(BIN)/kernsens demo

# Everything on the best instruction set, then the loops on each other one.
test: $(VENV)/.has-test
	$(BIN)/pytest -q -n auto $(ARGS)
	for isa in $$($(BIN)/python -c '$(OTHER_BUILDS)'); do \
	  KERNSENS_ISA=$$isa $(BIN)/pytest -q -n auto -m loops $(ARGS) || exit; done

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check python tests bench
	$(BIN)/cython-lint src/*.p?[xd] src/*/*.p?[xd] python/kernsens/capi.pxd tests/*/*.pyx
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --concise \
	  kernsens._core kernsens.capi

# ARGS="--save before.json", then ARGS="--compare before.json"; or ARGS="-k anova".
bench: $(VENV)/.has-bench
	$(BIN)/pytest -q bench $(ARGS)

accuracy emulation calibration selection decisions streams costs figures: $(VENV)/.has-bench
	$(BIN)/python bench/$@.py

# The tests under AddressSanitizer and UBSan, in an environment of their own. Needs gcc.
sanitize:
	$(MAKE) VENV=.venv-sanitize .venv-sanitize/.has-test \
	  OPTIONS="-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=true"
	PATH=$(abspath .venv-sanitize/bin):$$PATH \
	  LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(cc -print-file-name=libstdc++.so.6)" \
	  ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1 pytest -q -s -m "not process" $(ARGS)

# The tests on the lowest versions that pyproject.toml allows, in an environment of their own.
oldest: export PATH := $(abspath .venv-oldest/bin):$(PATH)
oldest: $(VENV)/.has-tools
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/python -c '$(BUILD_REQUIRES)' | $(BIN)/uv pip install --python .venv-oldest \
	  --resolution lowest-direct -r - -r pyproject.toml --extra test
	$(BIN)/uv pip install --python .venv-oldest --no-deps --no-build-isolation --no-cache .
	.venv-oldest/bin/pytest -q $(ARGS)

# An sdist, a wheel made from it and a git URL must each run the demo, outside the checkout.
packaging:
	.ci/packaging $(PYTHON)

clean:
	rm -rf build dist .venv .venv-*

$(VENV)/.has-tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c '$(BUILD_REQUIRES)' | xargs $(BIN)/pip install --quiet ninja
	touch $@

$(VENV)/.has-%: pyproject.toml $(VENV)/.has-tools
	@echo "Installing kernsens[$*]. The first build takes about a minute."
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[$*]" \
	  --config-settings=build-dir=$(BUILD) $(addprefix --config-settings=setup-args=,$(OPTIONS))
	touch $@
