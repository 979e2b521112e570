"""The methods and provenance sections, which describe only what the run did."""

import json
import math
import re
from collections.abc import Iterable, Iterator

from foldrank.core.text import format_count
from foldrank.metrics import get_stored_metric
from foldrank.planning.specs import RAW
from foldrank.report import table_cells
from foldrank.report.blocks import (
    Block,
    CodeBlock,
    Columns,
    DefinitionList,
    Downloads,
    Notes,
    Paragraph,
    Section,
    Table,
)
from foldrank.report.formatting import format_params, group_names, join_names
from foldrank.report.references import CITATIONS, CitedText, Sentence
from foldrank.report.sections.methods_data import describe_preparation
from foldrank.results.evaluated import TUNED_REPRESENTATION
from foldrank.results.ranking import PUBLISHED_SUFFIX, Ranking
from foldrank.results.run import DatasetResults, RunResults
from foldrank.results.schema import DatasetRow, JsonObject

_NO_LIMIT = 1000
_INPUT_DESCRIPTIONS = {
    "frame": "the raw table, with categorical features and missing values",
    "series": "the raw curves",
    "fdata": "the raw curves with their grid",
}
_T_TESTS = "Intervals and Holm-adjusted t-tests within a dataset used"
_TEST_DESCRIPTIONS = {
    "jackknife-t": (
        f"{_T_TESTS} the jackknife over the independent test rows or groups or, if larger, over any folds or sites, "
        "inflated by factors from simulation wherever training sets overlapped",
        "efron1981",
        "holm1979",
    ),
    "fold-t": (
        f"{_T_TESTS} the variance among folds, inflated for their overlapping training sets",
        "nadeau2003",
        "holm1979",
    ),
    "mcnemar": ("On a single test set we used McNemar's exact test with Holm's adjustment", "mcnemar1947", "holm1979"),
}
_THRESHOLD_DESCRIPTIONS = {
    "fixed": "fixed at {value:g}",
    "sensitivity": "selected on each training set for a sensitivity of {percent:g}%",
    "specificity": "selected on each training set for a specificity of {percent:g}%",
    "youden": "selected on each training set to maximise Youden's index",
}


def describe_study(run: RunResults) -> list[Iterable[Sentence]]:
    """Return the paragraphs of the methods text of `run`."""
    tests = [*_describe_dataset_tests(run), *describe_ranking(run.ranking)]
    further = [*_describe_analyses(run), *_describe_published(run)]
    return [_describe_design(run), _describe_classifiers(run), tests, further]


def _describe_design(run: RunResults) -> Iterator[Sentence]:
    provenance, datasets = run.provenance, run.datasets
    yield (
        f"We evaluated {format_count(len(run.classifiers), 'classifier')} ({join_names(run.classifiers, _NO_LIMIT)}) "
        f"on {format_count(len(datasets), 'dataset')} with foldrank {provenance['versions'].get('foldrank', '')} "
        f"and seed {provenance['seed']}"
    )
    for text, names in group_names((name, describe_validation(dataset)) for name, dataset in datasets.items()):
        subject = "They" if len(names) == len(datasets) else f"On {join_names(names, 12)} they"
        yield f"{subject} were tested {text}"
    yield "All classifiers shared the same splits, and preprocessing was fitted on training rows only"
    if provenance.get("class_weight"):
        yield "Balanced class weights were used for the classifiers that support them"
    for text, names in group_names((name, text) for name in datasets for text in _describe_settings(datasets[name])):
        is_common = len(names) == len(datasets)
        yield text[0].upper() + text[1:] if is_common else f"On {join_names(names, _NO_LIMIT)}, {text}"


def describe_validation(dataset: DatasetResults) -> str:
    """Describe the validation and tuning of `dataset`, as a clause to follow "tested"."""
    info, has_tuned_size = dataset.info, (dataset.scores["representation"] == TUNED_REPRESENTATION).any()
    if dataset.get_rows("tuning")["chosen"].all() and not has_tuned_size:
        return info.validation
    bias_note = ", which biases the scores optimistically" * info.tuned_once
    metric = get_stored_metric(info.tuning_metric).label
    return f"{info.validation}; hyperparameters were tuned {info.tuning} (criterion: {metric}){bias_note}"


def describe_threshold_rule(info: DatasetRow) -> str | None:
    """Describe how the decision threshold of the dataset `info` was set, if it has one."""
    value = info.threshold_value or 0
    return info.threshold_rule and _THRESHOLD_DESCRIPTIONS[info.threshold_rule].format(value=value, percent=100 * value)


def _describe_settings(dataset: DatasetResults) -> Iterator[str]:
    """Yield a clause for each setting of `dataset`. Datasets that share a clause get one sentence."""
    yield from describe_preparation(dataset)
    scores, sized = dataset.scores, dataset.scores.dropna(subset="size")
    if len(sized):
        groups = sized.groupby("representation", sort=False)["size"]
        texts = [f"{name} of size {_format_sizes(sorted(set(sizes)))}" for name, sizes in groups]
        if RAW in set(scores.loc[scores["classifier"].isin(sized["classifier"]), "representation"]):
            texts.append("the raw curves")
        suffix = ", selected on each training set" * (TUNED_REPRESENTATION in set(scores["representation"]))
        yield f"the representations were {join_names(texts, _NO_LIMIT)}{suffix}"
    for name, grid in json.loads(dataset.info.grids or "{}").items():
        yield f"the grid of {name} was {format_params(grid)}"
    if rule := describe_threshold_rule(dataset.info):
        yield f"the decision threshold for {dataset.info.positive} was {rule}"


def _describe_classifiers(run: RunResults) -> Iterator[Sentence]:
    entries = {item["name"]: item for entry in run.classifiers.values() for item in [entry, *entry.get("members", [])]}
    yield from map(_describe_classifier, entries.values())
    spaces = " ".join(text for entry in entries.values() for text in entry["space"].values())
    if re.search(r"(?<![a-z_])[np](?![a-z_])", spaces):
        yield "Here n and p are the numbers of rows and features in the training data"
    if libraries := [f"{name} {version}" for name, version in run.provenance["versions"].items() if name != "foldrank"]:
        yield f"The software was {join_names(libraries, _NO_LIMIT)}"


def _format_sizes(sizes: list[int]) -> str:
    return join_names(sizes, 6, "or") if len(sizes) <= 6 else f"{sizes[0]} to {sizes[-1]} ({len(sizes)} values)"


def _describe_classifier(entry: JsonObject) -> str:
    clauses = []
    if entry["steps"]:
        steps = zip(entry["steps"], entry["step_summaries"], strict=True)
        texts = (name if name == text else f"{name} ({text})" for name, text in steps)
        text = ", then ".join(texts).replace("one_of (One of: ", "a step selected in tuning (")
        clauses.append(f"was preceded by {text}")
    if entry["input"] in _INPUT_DESCRIPTIONS:
        clauses.append(f"received {_INPUT_DESCRIPTIONS[entry['input']]}")
    if entry["params"]:
        clauses.append(f"used {format_params(entry['params'])}")
    if members := entry.get("untuned_members"):
        clauses.append(f"combined {join_names(members, _NO_LIMIT)} without tuning them")
    clauses.append(_describe_search(entry))
    summary = re.sub(r" \((.*?)\)", r", \1", entry["summary"])  # no nested parentheses
    return f"{entry['name']} ({summary}) {join_names(clauses)}"


def _describe_search(entry: JsonObject) -> str:
    """Describe the hyperparameter search of the provenance `entry` of a classifier."""
    if members := entry.get("members"):
        return (
            f"averaged the probabilities of {join_names((member['name'] for member in members), _NO_LIMIT)}, each "
            "tuned separately, with any decision scores calibrated on the tuning splits by Platt scaling"
        )
    texts = {name: values.replace(" (log scale)", ", on a log scale") for name, values in entry["space"].items()}
    space = join_names((f"{name} ({values})" for name, values in texts.items()), _NO_LIMIT)
    if entry["search"] == "none" or entry["candidates"] < 2:
        return "was not tuned" + f", with {format_params(texts)}" * bool(space)
    count = f"up to {entry['candidates']:,} candidates"
    if entry["search"] == "grid":
        return f"was tuned by grid search among {count}" + f" for {space}" * bool(space)
    return f"was tuned by random search among {count}, including its defaults, for {space}"


def _describe_dataset_tests(run: RunResults) -> Iterator[Sentence]:
    tests = {dataset.ranking.test for dataset in run.datasets.values() if dataset.cells}
    infos = [dataset.info for dataset in run.datasets.values()]
    has_folds = any(info.folds * info.repeats > 1 for info in infos)
    yield f"The metric was {run.scale.name}" + ", computed on each test fold and averaged" * has_folds
    if pooled := [info.dataset for info in infos if info.weighted_folds or not info.complete_folds]:
        is_weighted = any(info.weighted_folds for info in infos)
        weighting = ", and sites, periods or folds of groups were weighted by size" * is_weighted
        yield f"On {join_names(pooled, 12)}, label-based metrics were pooled over the folds{weighting}"
    yield from (sentence for test, sentence in _TEST_DESCRIPTIONS.items() if test in tests)
    if any(tests) and math.isfinite(run.metric.bounds[0]):
        yield "Confidence intervals were score intervals at the effective sample size", "wilson1927"
    if run.ranking.corrected_best_score is not None:
        yield "The best score was adjusted for selection bias by bootstrapping the test predictions", "tsamardinos2018"


def describe_ranking(ranking: Ranking) -> Iterator[Sentence]:
    """Yield the sentences on the tests of `ranking`."""
    level, friedman = f"{ranking.alpha:.0%}", ranking.friedman
    if friedman:
        scope = f"on each of {ranking.sample_size} datasets" + ", with failures last" * any(ranking.ranks["failures"])
        yield f"Classifiers were ranked by {ranking.scale.name} {scope}", "demsar2006"
        if len(ranking.tested_classifiers) > 2:
            text = "We tested for any difference with Friedman's test, allowing for ties"
            if friedman["p_permutation"] is None:
                yield f"{text}, in its F form", "friedman1937", "iman1980"
            else:
                yield f"{text}, with a permutation p-value", "friedman1937"
        if ranking.test == "nemenyi":
            reason = "there were too few datasets for a Holm-adjusted Wilcoxon test to reject"
            yield f"Pairs were compared by Nemenyi's test at the {level} level, because {reason}", "nemenyi1963"
        else:
            test = "the two-sided Wilcoxon signed-rank test with Holm's adjustment"
            yield f"Pairs were compared by {test}, at the {level} level", "wilcoxon1945", "holm1979", "benavoli2016"
    if ranking.test:
        test = f"a one-sided {'Wilcoxon ' * bool(friedman)}test at {level} divided by the number of its competitors"
        yield f"A classifier was ruled out as the best if another beat it in {test}", "hsu1984"
    if len(ranking.control_pairs):
        basis = " made on the mean ranks, and" * (ranking.test == "nemenyi")
        yield f"Comparisons with the control, {ranking.control}, were{basis} adjusted as a separate family", "holm1979"
    if len(ranking.posteriors) and ranking.margin:
        method, key = ("signed-rank test", "benavoli2017") if friedman else ("correlated t-test", "corani2015")
        margin = ranking.scale.format_difference(ranking.margin)
        yield f"Practical equivalence, within {margin}, was assessed by the Bayesian {method}", key


def _describe_analyses(run: RunResults) -> Iterator[Sentence]:
    tables = run.tables
    if len(tables.selections):
        yield "We measured the stability of feature selection across folds", "nogueira2018"
    if len(tables.importance):
        text = "Feature importance is the loss in test score when a feature is permuted"
        if tables.importance["start"].count():
            text += ", or when the model is refitted with a segment of the curves interpolated"
        yield text
    if len(counts := tables.permutation["permutations"]):
        yield f"The permutation test repeated tuning and testing on {counts.min():,} permutations of the labels"
    if len(tables.learning_curve):
        yield "Learning curves were computed on subsamples of each training set"
    for (name, parameter), rows in tables.sweep.groupby(["classifier", "parameter"], sort=False):
        yield (
            f"We also evaluated {name} with {parameter} fixed at {join_names(rows['value'].unique(), _NO_LIMIT)} in "
            "turn, tuning any other parameters; these scores entered neither the ranks nor the tests"
        )
    if rates := join_names(f"{rate:.0%}" for rate in tables.label_noise["rate"].unique() if rate):
        yield (
            f"To assess robustness, {rates} of the labels used for training and tuning were flipped uniformly at "
            "random, and the models were tested on the original labels"
        )
    if len(tables.coefficients):
        yield "Coefficients of linear classifiers are means over the folds, in the features' original units"
    if len(tables.calibration):
        text = "For two classes, the calibration slope, intercept and observed/expected ratio were estimated"
        yield f"{text} from the pooled test predictions, with cluster-robust intervals", "vancalster2019"
        yield "Net benefit was assessed by decision curve analysis", "vickers2006"
    if columns := join_names(tables.subgroups["column"].unique(), _NO_LIMIT):
        yield f"Test scores were also computed within subgroups of {columns}"


def _describe_published(run: RunResults) -> Iterator[Sentence]:
    tables, suite = run.tables, run.provenance.get("suite")
    if names := [name for name in run.ranking.scores if name not in run.classifiers]:
        rows = tables.published[(tables.published["classifier"] + PUBLISHED_SUFFIX).isin(names)]
        files = join_names(rows["source"].unique(), _NO_LIMIT)
        yield f"The scores of {join_names(names, _NO_LIMIT)} were not rerun, but taken from {files}"
    if suite and len(tables.standings):
        keys = [suite["citation"], *([suite["claim"]["critique"]] if suite["replication"] and suite["claim"] else [])]
        text = f"The datasets, their splits and the published scores were those of the suite {suite['name']}"
        yield text, *(key for key in keys if key in CITATIONS)
        yield (
            "Our classifiers and the published methods were ranked together, with each missing published score "
            "replaced by its dataset's mean, and intervals were computed by a percentile bootstrap over the datasets"
        )
    if tables.replication is not None:
        keys = ["lopez2015"] if tables.replication["thesis"].any() else []
        yield "Each score was compared with its published value", *keys


def build_methods_section(methods: CitedText, provenance: Section | None = None) -> Section:
    """Build the section with the text and bibliography of `methods`, followed by `provenance`."""
    bibtex = methods.to_bibtex()
    blocks: list[Block | None] = [
        *map(Paragraph, methods.to_paragraphs()),
        Downloads(["methods.txt", "methods.tex", "references.bib"]),
        Notes([str(citation) for _, citation in sorted(methods.citations.items())]),
        Section("BibTeX", [CodeBlock(bibtex)], collapsed=True) if bibtex else None,
    ]
    return Section("Methods", [*blocks, provenance], "A draft for a paper, with its references.")


def build_provenance_section(run: RunResults) -> Section:
    """Build the section with the software, classifiers, data checksums and study file of `run`."""
    provenance, entries, datasets = run.provenance, run.classifiers.values(), run.tables.datasets
    metadata = {
        "Seed": str(provenance["seed"]),
        "Machine": "{cpu}, {cores} cores, {platform}".format_map(provenance["system"]),
        "Software": ", ".join(f"{name} {version}" for name, version in provenance["versions"].items()),
    }
    texts = {
        "Method": [entry["summary"] for entry in entries],
        "Preprocessing": [", ".join(entry["steps"]) for entry in entries],
        "Fixed parameters": [format_params(entry["params"]) for entry in entries],
        "Tuning": [_describe_search(entry).removeprefix("was ") for entry in entries],
    }
    columns: Columns = {"Classifier": table_cells.from_classifiers(run.classifiers)}
    columns |= {heading: column for heading, column in texts.items() if any(column)}
    checksums = Table("checksums", "Data checksums", {"Dataset": datasets["dataset"], "Checksum": datasets["checksum"]})
    blocks: list[Block] = [
        DefinitionList(metadata),
        Table("classifiers", "Classifier settings", columns),
        Section("Data checksums", [checksums], collapsed=True),
        Section("Study file", [CodeBlock(provenance["config"])], collapsed=True),
    ]
    return Section("Provenance", blocks)
