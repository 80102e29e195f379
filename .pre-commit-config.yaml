# The quick checks of .ci/run. They use the tools of the active environment, at the pinned versions.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: import-rules
        name: import rules
        entry: lint-imports
        language: system
        files: ^src/.*\.py$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^src/.*\.py$
        pass_filenames: false
      - id: reference
        name: generated pages of the manual
        entry: python scripts/build_reference.py
        language: system
        files: ^(src|benchmarks|scripts/reference)/
        pass_filenames: false
