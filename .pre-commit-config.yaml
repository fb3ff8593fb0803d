# The tools come from the environment that scripts/test.sh makes, so hooks and CI agree.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: settings
        name: settings page and parameter file
        entry: python scripts/write_settings.py
        language: system
        types: [python]
        pass_filenames: false
