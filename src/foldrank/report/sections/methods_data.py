"""The sentences of the methods text on the data and its preprocessing, from what the run recorded."""

import json
from collections import defaultdict
from collections.abc import Iterator

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.report.formatting import join_names, select_plural
from foldrank.results.run import DatasetResults
from foldrank.results.schema import JsonObject

_MAX_NAMES = 30
_NOTE_CLAUSES = {
    "unlabelled-rows": "unlabelled rows were excluded",
    "summary-rows": "rows of totals were excluded",
    "grouped-by-column": "rows that share a detected subject or batch identifier were kept in the same fold",
    "grouped-duplicates": "duplicate rows were kept in the same fold",
    "grouped-clusters": "near-duplicate rows were kept in the same fold",
    "grouped-recordings": "rows of the same detected recording were kept in the same fold",
    "grouped-blocks": "contiguous blocks of rows were kept in the same fold, because adjacent rows were dependent",
    "purged-rows": "training rows that duplicated a test row, or shared its group, were excluded",
    "pooled-categories": "rare categories were merged",
    "interpolated-points": "missing points of the curves were interpolated",
}
_EXCLUSION_REASONS = {
    "dropped-columns": "by design",
    "ignored-columns": "not a feature in the source",
    "constant-columns": "constant",
    "identifier-columns": "a row identifier",
    "subject-columns": "a subject or batch identifier",
    "revealing-missingness": "missingness that leaks the class",
}
_CODINGS = {"one-hot": "one-hot encoded", "ordinal": "coded as integers", "ordered": "coded in the declared order"}
_DERIVATIVES = ["the curves", "their first derivatives", "their second derivatives"]


def describe_preparation(dataset: DatasetResults) -> Iterator[str]:
    """Yield a clause for each thing that was done to one dataset. Results of formats 1 and 2 did not record them."""
    if not dataset.info.preparation:
        return
    record, codes = json.loads(dataset.info.preparation), set(dataset.get_rows("notes")["code"])
    if bands := record["bands"]:
        cuts = join_names((f"{cut:g}" for cut in bands["cuts"]), _MAX_NAMES)
        yield (
            f"the classes {join_names(bands['labels'], _MAX_NAMES)} were defined by cutting {record['target']!r} at "
            f"{cuts}, with a value at a cut in the lower class"
        )
    if changes := [f"{old} as {new}" for old, new in record["labels"].items() if new not in (None, old)]:
        yield f"labels were recoded ({join_names(changes, _MAX_NAMES)})"
    if excluded := [old for old, new in record["labels"].items() if new is None]:
        yield f"rows labelled {join_names(excluded, _MAX_NAMES, 'or')} were excluded"
    if record["guards"]:
        yield "the data were screened for identifiers, copies of the target and dependent rows"
    if names := record["unused_columns"]:
        reasons = join_names((text for code, text in _EXCLUSION_REASONS.items() if code in codes), conjunction="or")
        subject = select_plural(len(names), "column {} was", "columns {} were").format(join_names(names, _MAX_NAMES))
        yield f"the {subject} excluded" + f" ({reasons})" * bool(reasons)
    if record["group"]:
        yield f"rows with the same {join_names(record['group'])} were kept in the same fold"
    # A split that the study gives is kept, so the detected groups then constrain only the tuning splits.
    fold = "fold" if dataset.info.scheme in ("k-fold", "leave-one-out") else "tuning split"
    yield from (text.replace("same fold", f"same {fold}") for code, text in _NOTE_CLAUSES.items() if code in codes)
    yield from _describe_curves(record)
    yield from _describe_stages(dataset, record)


def _describe_curves(record: JsonObject) -> Iterator[str]:
    for key, template in {"range": "the curves were restricted to {}", "exclude": "the range {} was excluded"}.items():
        if ranges := record.get(key):
            yield template.format(join_names((f"{low:g} to {high:g}" for low, high in ranges), _MAX_NAMES))
    if (orders := sorted(set(record.get("derivatives", [0])))) != [0]:
        text = join_names(_DERIVATIVES[order] for order in orders)
        text = text if 0 in orders else f"{text.replace('their', 'the')} of the curves"
        choice = " (concatenated, or selected in tuning by a classifier of whole curves)" * (len(orders) > 1)
        yield f"the inputs were {text}, from a cubic B-spline fit{choice}"


def _describe_stages(dataset: DatasetResults, record: JsonObject) -> Iterator[str]:
    """Describe the implicit stages that ran, naming the classifiers unless all had them."""
    codings = [
        f"the {format_count(count, 'categorical feature was', 'categorical features were')} {_CODINGS[coding]}"
        for coding, count in record["codings"].items()
    ]
    rules = ["numeric features were imputed with the training median"]
    rules += ["one-hot encoded features were given a missing category"] * ("one-hot" in record["codings"])
    if record["codings"].keys() - {"one-hot"}:
        rules.append("integer-coded features were imputed with the training mode")
    imputation = f"for classifiers that do not accept missing values, {join_names(rules)}"
    clauses = {
        "pad": ["shorter curves were padded with their last value"],
        "encode": [imputation] * bool(record["missing_values"]) + codings,
        "clip": ["extreme values were clipped"],
        "standardise": ["features were standardised to zero mean and unit variance"],
    }
    stages = defaultdict(set)
    for cell in dataset.scores.itertuples():
        if cell.status == Status.OK and not dataset.run.classifiers[cell.classifier].get("members"):
            stages[cell.classifier].update(cell.stages)
    for stage, texts in clauses.items():
        users = [name for name, names in stages.items() if stage in names]
        others = [name for name in stages if name not in users]
        scope = f" except for {join_names(others, _MAX_NAMES)}" if others else ""
        scope = f" for {join_names(users, _MAX_NAMES)}" if len(users) <= len(others) else scope
        # An estimator that takes the table itself accepts missing values, which `imputation` already says.
        yield from (text + scope * (text != imputation) for text in texts if users)
