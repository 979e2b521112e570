"""The jobs of one classifier on one dataset."""

from study_helpers import plan_classifier
from synthetic import make_waves


def test_default_size_too_large_for_the_data_is_omitted():
    jobs, *_ = plan_classifier(make_waves(40, points=4), "lda", curves={})
    assert [(job.representation, job.sizes) for job in jobs] == [("fpca", (2,))]
