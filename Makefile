# Each target does its own set-up. Afterwards .venv/bin has ombrec, and a python that imports ombre.

BUILD := build/release
PYTHON := .venv/bin/python
# Through the environment, so that any file name stays one word.
override IMAGE := $(value IMAGE)
export IMAGE

.PHONY: all demo demo-3d test bench gpu-kit lint format clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	@scripts/set-up build
	@scripts/build $(BUILD) ombrec _native

demo demo-3d: all

demo:
	@scripts/set-up demo
	@$(PYTHON) examples/fit_image.py $${IMAGE:+-- "$$IMAGE"}

demo-3d:
	@scripts/set-up demo
	@$(PYTHON) examples/fit_scene.py

test:
	@scripts/set-up build test
	@scripts/build $(BUILD) all
	$(BUILD)/unit_tests
	$(PYTHON) -m pytest -q -n auto $(ARGS)

bench: all
	@scripts/set-up bench
	$(PYTHON) tests/benchmarks/run.py $(ARGS)

gpu-kit:
	@scripts/set-up build
	@scripts/build $(BUILD) all
	@scripts/pack-gpu-kit $(BUILD)

lint:
	@scripts/set-up build test lint
	@scripts/build $(BUILD) all
	@scripts/lint $(BUILD)

format:
	@scripts/set-up lint
	find source tests -name '*.cpp' -o -name '*.h' | xargs clang-format -i
	.venv/bin/ruff format

clean:
	rm -rf $(BUILD) build/wheel
