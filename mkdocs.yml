site_name: lidaranchors
use_directory_urls: false # so that site/index.html opens with no server
theme:
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: # private names, and those that only the package's own layers call
              - "!^_(?!_call__)"
              - "!^(box_outputs|box_columns|own_rows|anchor_sets|anchor_set_titles|head_classes|min_scores)$"
              - "!^(adopting|classes_in|counts_outside|frame_codes|index_of|on_frames|named_after|then)$"
              - "!^(holds|all_sizes|priors|yaws)$"
            members_order: alphabetical
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Learn: [tutorial.md, boxes.md, glossary.md]
  - Your data: [datasets.md, checking.md, choosing-anchors.md, viewer.md]
  - A detector: [training.md, evaluation.md, configs.md]
  - In your code: [detector.md, augmenting.md, extending.md]
  - In a framework: [frameworks.md, migrating.md]
  - Look up: [api.md, reference.md, benchmarks.md, architecture.md]
