# `update` keeps Snakemake from deleting an output before the job: it may be the user's file, to be moved instead.


localrules:
    collect,
    report,


rule collect:
    """Write the result tables, with the ranks, intervals and tests."""
    input:
        session.list_inputs(RuleName.COLLECT),
    output:
        [update(path) for path in session.list_outputs(RuleName.COLLECT)],
        session.get_entry_path(RuleName.COLLECT),
    log:
        session.get_log_path(RuleName.COLLECT),
    threads: 8
    run:
        session.run_job(RuleName.COLLECT, wildcards, threads)


if RuleName.AUDIT in session.run.publishing_jobs:

    rule audit:
        """Compare the scores with published ones."""
        input:
            session.list_inputs(RuleName.AUDIT),
        output:
            [update(path) for path in session.list_outputs(RuleName.AUDIT)],
            session.get_entry_path(RuleName.AUDIT),
        log:
            session.get_log_path(RuleName.AUDIT),
        localrule: True
        run:
            session.run_job(RuleName.AUDIT, wildcards)


rule report:
    """Render the report from `results/` alone."""
    input:
        session.list_inputs(RuleName.REPORT),
    output:
        [update(path) for path in session.list_outputs(RuleName.REPORT)],
        session.get_entry_path(RuleName.REPORT),
    log:
        session.get_log_path(RuleName.REPORT),
    threads: 8
    run:
        session.run_job(RuleName.REPORT, wildcards, threads)
