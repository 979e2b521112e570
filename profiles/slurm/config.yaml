# snakemake --workflow-profile slurm, or foldrank run STUDY.yaml -- --workflow-profile slurm
# Add your partition and account on the command line: docs/running.md shows how.
executor: slurm
jobs: 100
latency-wait: 30
retries: 1 # for a lost node; a failed cell is a result, not a failed job

# As in profiles/default, which this replaces.
force-use-threads: true
logger: foldrank
scheduler: foldrank
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime]
