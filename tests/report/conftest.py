import fcntl

import pytest
from report import studies


def create_report_fixture(name, write_report):
    @pytest.fixture(scope="session", name=name)
    def create_report(tmp_path_factory, worker_id):
        """Render the report once for all pytest-xdist workers, whose base directories have a common parent."""
        base = tmp_path_factory.getbasetemp()
        directory = (base if worker_id == "master" else base.parent) / name
        directory.mkdir(exist_ok=True)
        with (directory / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (directory / "reports/report.html").exists():
                write_report(directory)
        return directory / "reports"

    return create_report


edge_case_report = create_report_fixture("edge_case_report", studies.write_edge_case_report)
clinical_report = create_report_fixture("clinical_report", studies.write_clinical_report)
audit_report = create_report_fixture("audit_report", studies.write_audit_report)
ranking_report = create_report_fixture("ranking_report", studies.write_ranking_report)
