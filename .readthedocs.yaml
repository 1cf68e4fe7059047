version: 2
build:
  os: ubuntu-24.04
  tools:
    python: "3.11"
  jobs:
    pre_install:
      # The CUDA build of torch that PyPI serves is several GB, and the manual does not need it.
      - pip install torch --index-url https://download.pytorch.org/whl/cpu
python:
  install:
    - method: pip
      path: .
      extra_requirements: [docs]
sphinx:
  configuration: docs/conf.py
  fail_on_warning: true
