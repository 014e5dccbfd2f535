PYTHON ?= python3
BIN := .venv/bin
# The tests' models are tiny, so a process for each core beats a thread for each.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4

.PHONY: install demo docs test test-slow lint bench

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

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# make bench ONLY="step search" PCL=path/to/pcl OPTIONS="--share 0.1"
bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY) $(if $(PCL),--pcl "$(PCL)") $(OPTIONS)
