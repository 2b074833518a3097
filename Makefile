# Each target first sets up the environment that it needs. docs/installing.md describes them.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install quick test lint test-install test-slurm bench

install: .venv/installed

quick: install
	$(BIN)/snakemake --cores all --config study=quick

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint --config study=quick

test-install: install
	$(BIN)/pytest -m install tests/packaging

test-slurm: install .slurm
	unshare --net $(BIN)/pytest -m slurm tests/cluster

bench: .venv-bench/installed
	.venv-bench/bin/pytest benchmarks
	.venv-bench/bin/python benchmarks/training.py --out benchmarks/results
	.venv-bench/bin/python benchmarks/eigenvalue.py --out benchmarks/results
	.venv-bench/bin/python benchmarks/stages.py

.venv/installed: envs/requirements.txt
.venv-bench/installed: envs/benchmarks.txt
.venv/installed .venv-bench/installed: envs/constraints.txt pyproject.toml
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --requirement $(filter-out envs/constraints.txt pyproject.toml,$^)
	touch $@

.slurm:
	sh tests/cluster/unpack-slurm.sh $@
