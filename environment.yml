# From the top of a checkout: conda env create --file environment.yml
name: perturblab
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch>=2.9
  - torchvision>=0.24
  - h5py
  - pandas
  - matplotlib-base
  - packaging<26 # As Snakemake, which comes from PyPI, requires.
  - pip
  - pip:
      - --editable .
