# The manual as a site: `mkdocs serve` shows it, and `mkdocs build` writes it to build/site.
site_name: hf_crf_ner
site_description: Named-entity recognition with a constrained CRF on any Hugging Face encoder
site_dir: build/site

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The site then loads nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4

hooks: [scripts/site/pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/site/docstrings.py]
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - getting-started.md
  - Guides:
      - guides/preparing-data.md
      - guides/training.md
      - guides/no-labels.md
      - guides/improving.md
      - guides/evaluating.md
      - guides/tagging.md
      - guides/rules.md
      - guides/redaction.md
      - guides/exporting.md
      - guides/serving.md
      - guides/hugging-face.md
  - Reference:
      - reference/glossary.md
      - reference/api.md
      - reference/file-formats.md
      - reference/repairs.md
      - reference/data-commands.md
      - reference/corpora.md
      - reference/finance-corpus.md
      - reference/labelling.md
      - reference/answers.md
      - reference/training-options.md
      - reference/base-models.md
      - reference/nested-entities.md
      - reference/suggest-and-audit.md
      - reference/comparing.md
      - reference/scoring.md
      - reference/report.md
      - reference/tagging.md
      - reference/segmentation.md
      - reference/rules.md
      - reference/redaction.md
      - reference/tables.md
      - reference/exported-packages.md
      - reference/server.md
      - reference/hugging-face.md
      - reference/model-and-crf.md
      - reference/checkpoints.md
      - reference/environments.md
      - reference/outputs.md
      - reference/limits.md
  - Evidence:
      - evidence/index.md
      - evidence/benchmark.md
      - evidence/default-options.md
      - evidence/few-sentences.md
      - evidence/fine-tuning.md
      - evidence/crf-or-softmax.md
      - evidence/documents.md
      - evidence/unseen-names.md
      - evidence/starting-from-a-model.md
      - evidence/calibration.md
      - evidence/nested-entities.md
      - evidence/raw-text.md
      - evidence/letter-case.md
      - evidence/finance-study.md
      - evidence/weak-labels.md
      - evidence/students.md
      - evidence/missing-labels.md
      - evidence/suggesting.md
      - evidence/auditing.md
      - evidence/rules.md
      - evidence/redaction.md
      - evidence/training-speed.md
      - evidence/tagging-speed.md
      - evidence/crf-speed.md
      - evidence/export.md
      - evidence/serving.md
      - evidence/memory.md
  - contributing.md
