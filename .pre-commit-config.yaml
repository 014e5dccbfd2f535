# After `make install`: .venv/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types_or: [python, jupyter]
      - id: imports
        name: imports point down
        entry: .venv/bin/lint-imports --no-logo
        language: system
        files: ^src/
        pass_filenames: false
      - id: reference
        name: the reference follows the code
        entry: .venv/bin/python -m docs.generate
        language: system
        files: ^(src|conf|docs)/
        pass_filenames: false
