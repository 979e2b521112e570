# Snakemake is not on conda-forge, so conda supplies Python and pip supplies the tested versions.
name: foldrank
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - c-compiler # for immutables, which Snakemake needs
  - pip
  - pip:
      - -r requirements.txt
      - -e .
