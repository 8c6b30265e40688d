# scripts/build-docs builds the site from this file.
site_name: warpstack
site_description: A fast, cycle-level simulator of NVIDIA GPUs
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: requirements.txt

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Overview: index.md
  - Tutorial:
      - tutorial/first-run.md
      - tutorial/own-kernel.md
      - tutorial/what-if.md
      - tutorial/policy.md
      - tutorial/flash-study.md
  - Guides:
      - guides/installing.md
      - guides/simulating.md
      - guides/findings.md
      - guides/tracing.md
      - guides/execute.md
      - guides/machines.md
      - guides/policies.md
      - guides/observers.md
      - guides/sweeps.md
      - guides/llm.md
      - guides/large-models.md
      - guides/several-gpus.md
      - guides/correlating.md
      - guides/power.md
      - guides/flash.md
      - guides/live.md
      - guides/library.md
      - guides/migrating.md
      - guides/testing.md
  - How it works:
      - explanation/gpu.md
      - explanation/node.md
      - explanation/flash.md
      - explanation/sampling.md
      - explanation/instrumentation.md
      - architecture.md
  - Reference:
      - reference/sim.md
      - reference/parameters.md
      - reference/policies.md
      - reference/policy-interface.md
      - reference/counters.md
      - reference/power-coefficients.md
      - reference/flash.md
      - reference/flash-parameters.md
      - reference/flash-counters.md
      - reference/traces.md
      - reference/wst-format.md
      - reference/measurements.md
      - glossary.md
      - credits.md
  - Results:
      - results/accuracy.md
      - results/findings.md
      - results/speed.md
      - results/executor.md
      - results/generations.md
      - results/several-gpus.md
      - results/llm.md
      - results/flash.md
      - results/live.md
      - results/hopper.md
