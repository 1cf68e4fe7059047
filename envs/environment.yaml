# From the top of the checkout: conda env create --file envs/environment.yaml
name: prismless
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint requirements.txt
      - --editable ..[cluster]
