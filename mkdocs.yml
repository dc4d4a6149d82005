site_name: llmabm
site_description: Agent-based models whose agents are LLMs, built on Mesa
strict: true

nav:
  - Home: index.md
  - Tutorials:
      - tutorial.md
      - pilot.md
      - first-scenario.md
      - The course: repository/lessons.md
  - Concepts: concepts.md
  - Guides:
      - Models:
          - models.md
          - porting.md
          - interaction.md
          - cognition.md
          - networks.md
          - languages.md
          - Examples: repository/examples.md
      - Experiments:
          - running.md
          - claims.md
          - effects.md
          - validation.md
          - experiments.md
          - reports.md
          - tables.md
          - speed.md
      - Surveys:
          - questionnaire.md
          - populations.md
          - qualtrics.md
          - coding.md
          - calibration.md
      - Scenarios:
          - scenario.md
          - game-master.md
      - LLMs:
          - llms.md
          - local.md
          - servers.md
      - Teaching:
          - app.md
  - Studies:
      - debate.md
      - audit.md
      - town.md
      - partisan.md
      - finetune.md
      - survey.md
      - news.md
      - games.md
      - epidemic.md
      - lake.md
  - Reference:
      - commands.md
      - parameters.md
      - api.md
      - Modules: reference/  # hooks/reference.py lists them here
      - folders.md
      - performance.md
      - For contributors:
          - Contributing: repository/CONTRIBUTING.md
          - architecture.md

exclude_docs: |
  /hooks/
  /results/
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon:
    logo: material/graph-outline
  palette:
    primary: blue grey
    accent: indigo
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight

extra:
  # Given a script with "iframe-worker" in its name, the offline plugin does not link to one on another host.
  polyfills: [assets/iframe-worker.js]
extra_css: [assets/manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks:
  - docs/hooks/repository.py
  - docs/hooks/reference.py
  - docs/hooks/commands.py

plugins:
  - search:
      separator: '[\s\-.,:=()\[\]/"]+'
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false  # Keyword options have no annotation of their own.
            extensions: [docs/hooks/docstrings.py]
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
