PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: pytest install demo hub lint test-tools test test-fast benchmark lock

# The sandbox's fork server writes no bytecode, so it is compiled here.
install: .venv/installed
	@.venv/bin/python -m compileall -q -x starter src/bigrade

.venv/installed: pyproject.toml requirements.lock
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet uv
	.venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode \
		-r requirements.lock -e .
	touch $@

demo: install
	.venv/bin/bigrade demo

hub: install
	.venv/bin/bigrade hub --demo

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache --no-logo
	.venv/bin/mypy

test-tools:
	scripts/install-test-tools

test:
	$(MAKE) --no-print-directory -j2 lint pytest

pytest: install test-tools
	.venv/bin/pytest -n 3 --dist loadfile --no-loadscope-reorder

test-fast: install
	.venv/bin/pytest -n 2 --dist loadfile -m "not slow" tests

benchmark: install
	.venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode \
		-c requirements.lock --group benchmarks
	.venv/bin/python -m benchmarks.grading

lock:
	.venv/bin/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml -o requirements.lock
