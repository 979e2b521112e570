# Each job writes one cache entry, named by a digest of its data, settings and code. Modification times therefore do
# not matter, and inputs are `ancient`. `StudyRun.get_inputs` defines the inputs, for the Python API as well.

from foldrank.planning.rules import Rule as RuleName  # Snakemake defines `Rule` here
from foldrank.execution.snakemake_adapter import RUN_PATH_VARIABLE, WorkflowSession

session = WorkflowSession(workflow, checkpoints)


envvars:
    RUN_PATH_VARIABLE,


include: "workflow/rules/prepare.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/publish.smk"


rule all:
    default_target: True
    input:
        session.list_targets(RuleName.REPORT),


rule fetch_all:
    """Download every remote dataset."""
    input:
        session.list_targets(RuleName.FETCH),


rule prepare_all:
    """Read every dataset and draw its splits."""
    input:
        session.list_targets(RuleName.PREPARE),


rule evaluate_all:
    """Tune and test every classifier on every dataset."""
    input:
        session.list_targets(RuleName.EVALUATE),


onstart:
    session.start_run()


onsuccess:
    session.finish_run()
