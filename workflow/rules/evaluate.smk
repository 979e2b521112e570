rule evaluate:
    """Tune and test one classifier on one dataset and representation, at every size. Short jobs are batched."""
    input:
        ancient(session.list_inputs(RuleName.EVALUATE)),
    output:
        session.get_entry_path(RuleName.EVALUATE),
    log:
        session.get_log_path(RuleName.EVALUATE),
    priority: session.bind_priority(RuleName.EVALUATE)
    threads: session.bind_resource(RuleName.EVALUATE)
    resources:
        **session.list_resources(RuleName.EVALUATE),
    run:
        session.run_job(RuleName.EVALUATE, wildcards, threads, resources.get("mem_mb"))


rule analyse:
    """Run one of the study's `analyses` for one classifier on one dataset."""
    input:
        ancient(session.list_inputs(RuleName.ANALYSE)),
    output:
        session.get_entry_path(RuleName.ANALYSE),
    log:
        session.get_log_path(RuleName.ANALYSE),
    priority: session.bind_priority(RuleName.ANALYSE)
    threads: session.bind_resource(RuleName.ANALYSE)
    resources:
        **session.list_resources(RuleName.ANALYSE),
    run:
        session.run_job(RuleName.ANALYSE, wildcards, threads, resources.get("mem_mb"))


rule describe:
    """Compute the report's descriptive figures of one dataset. No score depends on them."""
    input:
        ancient(session.list_inputs(RuleName.DESCRIBE)),
    output:
        session.get_entry_path(RuleName.DESCRIBE),
    log:
        session.get_log_path(RuleName.DESCRIBE),
    resources:
        **session.list_resources(RuleName.DESCRIBE),
    run:
        session.run_job(RuleName.DESCRIBE, wildcards)
