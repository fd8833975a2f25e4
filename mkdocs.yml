site_name: stream-dre
site_description: Watch live data streams by density ratios

theme:
  name: readthedocs
  highlightjs: false

extra_css: [style.css]

exclude_docs: |
  *.py
  __pycache__/

nav:
  - Home: index.md
  - Walks:
      - A machine: walks/machine.md
      - A service fleet: walks/fleet.md
      - A deployed model: walks/model.md
  - On call:
      - why-it-paged.md
      - why-it-did-not-page.md
  - What pages:
      - incidents.md
      - machines.md
      - fleets.md
      - performance.md
  - Watch streams:
      - scan.md
      - input.md
      - sidecar.md
      - sensors.md
      - prometheus.md
      - alerts.md
      - spark.md
  - In Python:
      - monitor.md
      - changes.md
      - shapes.md
      - outliers.md
      - soft-sensor.md
      - online.md
      - compare.md
      - toolbox.md
      - examples.md
  - Reference:
      - glossary.md
      - api.md
      - architecture.md
      - quality.md
      - speed.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_root_toc_entry: false
            show_source: false
