# Snakemake's threads only wait: a forked worker process does each job's work.
force-use-threads: true
logger: foldrank
scheduler: foldrank
max-jobs-per-timespan: 1000000/1s # no limit
# foldrank holds its own lock, which a killed run cannot leave behind.
nolock: true
rerun-incomplete: true
# The digests in the output paths cover the data, the settings and the code.
rerun-triggers: [mtime]
