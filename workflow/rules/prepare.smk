# The rules before the first fit. Each stores its errors, and `plan` reports them all together.


localrules:
    fetch,
    prepare,
    check,
    plan,


rule fetch:
    """Download a dataset into data/downloads, unless a valid copy is there or is bundled."""
    output:
        session.get_entry_path(RuleName.FETCH),
    log:
        session.get_log_path(RuleName.FETCH),
    run:
        session.run_job(RuleName.FETCH, wildcards)


rule prepare:
    """Read a dataset, infer its column types, check it for leakage and draw its splits."""
    input:
        ancient(session.list_inputs(RuleName.PREPARE)),
    output:
        session.get_entry_path(RuleName.PREPARE),
    log:
        session.get_log_path(RuleName.PREPARE),
    run:
        session.run_job(RuleName.PREPARE, wildcards)


rule check:
    """Import a classifier, validate its parameters and read its tags."""
    input:
        ancient(session.list_inputs(RuleName.CHECK)),
    output:
        session.get_entry_path(RuleName.CHECK),
    log:
        session.get_log_path(RuleName.CHECK),
    priority: session.bind_priority(RuleName.CHECK)
    run:
        session.run_job(RuleName.CHECK, wildcards)


checkpoint plan:
    """Report every error in the study, or else list its jobs."""
    input:
        ancient(session.list_inputs(RuleName.PLAN)),
    output:
        session.get_entry_path(RuleName.PLAN),
    log:
        session.get_log_path(RuleName.PLAN),
    run:
        session.run_job(RuleName.PLAN, wildcards)
