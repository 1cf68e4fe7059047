# The libraries that jobs run on under `--sdm conda`. prismless itself comes from where Snakemake found it.
# Those that scores depend on are held to the release series in envs/requirements.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy=2.4
  - scipy=1.17
  - numba=0.68
  - pytorch=2.13
  - charset-normalizer>=3.4
  - dask-core>=2024.8,<2027
  - filelock>=3.13
  - h5netcdf>=1.6
  - h5py>=3.12
  - jinja2>=3.1
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - netcdf4>=1.7.3
  - openpyxl>=3.1
  - pandas>=2.2.3
  - pdfplumber>=0.11.7
  - pillow>=10
  - pooch>=1.8
  - psutil>=6
  - pydantic>=2.11
  - pymatreader>=1.3
  - pyyaml>=6
  - rdata>=0.11
  - requests>=2.32
  - tabulate>=0.9
  - threadpoolctl>=3.5
  - tifffile>=2024.8
  - xarray>=2025.9.1,<2027
