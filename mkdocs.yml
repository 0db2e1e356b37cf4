site_name: ctxdet
site_dir: build/site
theme:
  name: material
  font: false
nav:
  - index.md
  - tutorial.md
  - rescoring.md
  - deploying.md
  - localizing.md
  - search.md
  - features.md
  - formats.md
  - api.md
  - method.md
  - benchmarks.md
  - limits.md
  - architecture.md
markdown_extensions: [pymdownx.superfences, pymdownx.highlight, tables]
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            filters: ["!^_", "!^(to_record|from_record|unchecked|numbered|view)$"]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
