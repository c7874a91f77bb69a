site_name: tokenproof
site_description: Can this text classifier's token-level explanations be trusted?
use_directory_urls: false  # so that the built site also opens from a folder
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2
hooks: [scripts/manual.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_labels: false
            show_bases: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^model_config$"]
nav:
  - index.md
  - tutorial.md
  - concepts.md
  - How to:
      - how-to/files.md
      - how-to/sign-off.md
      - how-to/gates.md
      - repair.md
      - shortcuts.md
      - any-model.md
      - any-explanation.md
      - python.md
  - For researchers:
      - methods.md
      - audit.md
      - training.md
      - perturb.md
      - studies.md
  - Evidence:
      - results.md
      - findings.md
      - performance.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - formats.md
      - responsible-use.md
      - architecture.md
