site_name: hedgerow
theme: {name: readthedocs, highlightjs: false}  # the site loads nothing from other hosts
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
use_directory_urls: false  # so that site/ can be read without a server
hooks: [scripts/site_hooks.py]
validation:
  omitted_files: info
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/fence_examples.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]
            # One entry may describe several arguments, so tests/test_docs.py checks their names instead.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
