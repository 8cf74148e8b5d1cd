# Used by build-site, which gathers the pages and lists the public names in docs/api.md.
site_name: rototrans
docs_dir: pages
use_directory_urls: false  # so that the site opens from a folder
theme: {name: readthedocs, highlightjs: false}
exclude_docs: "!.*"
validation: {anchors: warn, unrecognized_links: warn}
markdown_extensions:
  - toc: {slugify: !!python/name:markdown.extensions.toc.slugify_unicode }  # as GitHub does
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            filters: ["!^_"]
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
