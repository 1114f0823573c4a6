# Test inputs are untidy on purpose, and the schema is generated.
exclude: ^(testdata/|medusa\.schema\.json$)

repos:
  - repo: local
    hooks:
      - id: rustfmt
        name: rustfmt
        entry: cargo fmt
        language: system
        types: [rust]
        pass_filenames: false
      - id: clippy
        name: clippy
        entry: cargo clippy --all-targets -- -D warnings
        language: system
        types_or: [rust, toml]
        pass_filenames: false
      - id: prettier
        name: prettier
        entry: prettier --write --embedded-language-formatting=off --prose-wrap=never
        language: node
        additional_dependencies: [prettier@3.6.2]
        types_or: [markdown, yaml, json]
  - repo: https://github.com/rhysd/actionlint
    rev: v1.7.7
    hooks:
      - id: actionlint
