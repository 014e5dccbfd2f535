PYTHON ?= python3
BIN := .venv/bin
# The tests' models are tiny, so a process for each core beats a thread for each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4
CORE_TESTS := tests/encoder tests/training tests/baselines tests/end_to_end/test_released.py

.PHONY: install demo docs test test-slow test-oldest check-gpu lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python train.py -m "aux=[],[uncertainty,span]" aux_weight=0.25,1 recipe=fast trainer.max_epochs=4 out=runs/demo
	$(BIN)/python train.py -m model=tfidf,constituents encoder.name=sentence-transformers/all-MiniLM-L6-v2 out=runs/demo
	$(BIN)/dissensus compare runs/demo --out report

docs: install
	$(BIN)/python -m docs.generate

test: install
	$(PYTEST) --dist loadfile

test-slow: install
	$(PYTEST) -m slow

# The lowest versions that we support are there first, as on Colab, and the install must keep them.
OLDEST := .venv-oldest/bin/python
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(OLDEST) -m pip install --quiet --requirement requirements-oldest.txt
	$(OLDEST) -m pip install --quiet --editable ".[spacy,llm,explain]" accelerate beautifulsoup4 hypothesis pytest-xdist
	$(OLDEST) -m pip install --quiet --no-index --requirement requirements-oldest.txt
	OMP_NUM_THREADS=1 $(OLDEST) -m pytest -n auto --maxprocesses 4 --dist loadfile $(CORE_TESTS)

# It installs and downloads nothing, so without .venv it uses the Python that you have.
check-gpu:
	HF_HUB_OFFLINE=1 $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.check_gpu $(OPTIONS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# make bench ONLY="step search" PCL=path/to/pcl OPTIONS="--share 0.1"
bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY) $(if $(PCL),--pcl "$(PCL)") $(OPTIONS)
