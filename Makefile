# Each target does its own set-up. Afterwards .venv/bin has ombrec, and a python that imports ombre.

BUILD := build/release
PYTHON := .venv/bin/python
# Through the environment, so that any file name stays one word.
override IMAGE := $(value IMAGE)
export IMAGE

# Kernels stay between runs of the tests, but out of the user's own cache.
check test sanitize: export OMBRE_CACHE_DIR ?= $(CURDIR)/build/test-kernels

.PHONY: all demo demo-3d demo-material demo-shape demo-torch demo-cpp check test sanitize fuzz packages bench gpu-kit lint format clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	@scripts/set-up build
	@scripts/build $(BUILD) ombrec ombre_library _native

demo demo-3d demo-material demo-shape demo-torch demo-cpp: all

demo:
	@scripts/set-up demo
	@$(PYTHON) examples/fit_image.py $${IMAGE:+-- "$$IMAGE"}

demo-3d:
	@scripts/set-up demo
	@$(PYTHON) examples/fit_scene.py

demo-torch:
	@scripts/set-up demo-torch
	@$(PYTHON) examples/fit_texture.py $${IMAGE:+-- "$$IMAGE"}

demo-material:
	@scripts/set-up demo
	@$(PYTHON) examples/fit_material.py

demo-shape:
	@scripts/set-up demo jax
	@$(PYTHON) examples/fit_shape.py

demo-cpp:
	@cmake --install $(BUILD) --prefix build/installed >/dev/null
	@cmake -S examples/native -B build/native -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$$PWD/build/installed"
	@cmake --build build/native
	@build/native/fit_relief build/fit_relief.bmp

check:
	@scripts/set-up build check
	@scripts/build $(BUILD) all
	$(BUILD)/unit_tests
	$(PYTHON) -m pytest -q -n auto -m "not slow" $(ARGS)

test:
	@scripts/set-up build check test
	@scripts/build $(BUILD) all
	$(BUILD)/unit_tests
	$(PYTHON) -m pytest -q -n auto $(ARGS)

sanitize:
	@scripts/set-up build check sanitize
	scripts/sanitize address
	scripts/sanitize thread

fuzz:
	@scripts/set-up build sanitize
	scripts/fuzz $(or $(ARGS),1320)

packages:
	@scripts/set-up build
	@scripts/check-packages

bench: all
	@scripts/set-up check bench
	$(PYTHON) tests/benchmarks/run.py $(ARGS)

gpu-kit:
	@scripts/set-up build
	@scripts/build $(BUILD) all
	@scripts/pack-gpu-kit $(BUILD)

lint:
	@scripts/set-up build check lint
	@scripts/build $(BUILD) all
	@scripts/lint $(BUILD)

format:
	@scripts/set-up lint
	find examples include source tests -name '*.cpp' -o -name '*.h' | xargs clang-format -i
	.venv/bin/ruff format

clean:
	rm -rf $(BUILD) build/installed build/native build/wheel
