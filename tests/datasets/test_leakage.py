import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from scipy.signal import lfilter
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from synthetic import make_blobs, make_dataset, make_waves

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.io.table import convert_frame
from foldrank.planning.preparation import prepare_dataset


def make_replicates(subject_count=24, row_count=5, feature_count=3, noise=0.05, shuffle=True):
    """Return features without signal, measured `row_count` times per subject, and each row's subject."""
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(subject_count), row_count)
    subjects = rng.permutation(subjects) if shuffle else subjects
    X = rng.normal(size=(subject_count, feature_count))[subjects] + rng.normal(0, noise, (len(subjects), feature_count))
    y = rng.permutation(np.arange(subject_count) % 2)[subjects]
    return pd.DataFrame(X).add_prefix("f").assign(kind=y), subjects


def make_series(seed=0, row_count=400, feature_count=4):
    """Return autocorrelated features, and unrelated labels in runs of 20 rows."""
    rng = np.random.default_rng(seed)
    X = lfilter([1], [1, -0.95], rng.normal(size=(row_count, feature_count)), axis=0)
    return pd.DataFrame(X).add_prefix("f").assign(kind=rng.integers(2, size=row_count)[np.arange(row_count) // 20])


def make_visits():
    """Return patients with a fixed schedule of visits, so that many rows of different patients are equal."""
    rng = np.random.default_rng(0)
    patient, visit = np.divmod(np.arange(600), 6)
    month = np.where(rng.random(600) < 0.5, visit, visit * rng.uniform(0.8, 1.2, 600))
    ill = rng.normal(size=100)[patient] + rng.normal(size=600) > visit / 3
    return pd.DataFrame({"patient": patient, "arm": patient % 2, "visit": visit, "month": month, "kind": ill})


def prepare_frame(frame, **keys):
    return prepare_dataset(convert_frame(frame), DatasetSpec(path="data", target="kind", **keys), Settings())[:2]


def assert_grouped_by(dataset, subjects):
    assert pd.factorize(dataset.fold_groups)[0].tolist() == pd.factorize(subjects)[0].tolist()


def assert_undivided(splits, subjects):
    for split in splits:
        assert not np.isin(subjects[split.test], subjects[split.train]).any()


def assert_contiguous(splits, times):
    for split in splits:
        assert np.isin(times[split.test] + 1, times[split.train]).mean() < 0.1


@pytest.mark.parametrize(
    "id_format",
    [
        "P{0}",
        "{0}",
        "{2}",
        "S{0}_{1}",
        "S{0}{3}",
        "{0}.5% mix (G) {3}",
        "scan_{0}_{1}.png",
        "rep{1}-{0}",
        "{0}_v1_r{1}",
    ],
)
def test_subjects_are_detected_without_a_suggestive_name(id_format, tmp_path):
    frame, subjects = make_replicates()
    pairs = zip(subjects, frame.groupby(subjects).cumcount(), strict=True)
    frame["x"] = [id_format.format(subject, index, 7919 * subject % 1000, "abcde"[index]) for subject, index in pairs]
    frame.to_csv(tmp_path / "d.csv", index=False)
    dataset = make_dataset(tmp_path / "d.csv", target="kind")
    assert dataset.features.columns == ["f0", "f1", "f2"]
    assert_grouped_by(dataset, subjects)
    assert_diagnostic(dataset.warnings, "grouped-by-column", 120, key="guards")


def test_subjects_that_are_numbered_class_by_class():
    frame, subjects = make_replicates()
    assert_grouped_by(make_dataset(frame.assign(x=subjects, kind=subjects // 12), target="kind"), subjects)


@pytest.mark.parametrize(("subject_count", "feature_count"), [(4, 10), (5, 10), (8, 10), (8, 2)])
@pytest.mark.parametrize("prefix", ["M", None])
def test_few_subjects_are_held_out(subject_count, feature_count, prefix):
    frame, subjects = make_replicates(subject_count, 20, feature_count, noise=0.3)
    dataset, splits = prepare_frame(frame.assign(x=[f"{prefix}{code}" for code in subjects] if prefix else subjects))
    assert "x" not in dataset.features.columns
    assert_undivided(splits.outer, subjects)


def test_subjects_with_several_classes_are_held_out():
    frame, cells = make_replicates(30, 6, 8, noise=0.2)
    frame.iloc[:, :8] += 3 * np.random.default_rng(1).normal(size=(15, 8))[cells // 2]
    dataset = make_dataset(frame.assign(x=[f"S{cell // 2}" for cell in cells], kind=cells % 2), target="kind")
    assert_grouped_by(dataset, cells // 2)


def test_attributes_of_a_subject_stay_features():
    frame, subjects = make_replicates(40)
    rng = np.random.default_rng(1)
    frame = frame.assign(x=[f"P{code}" for code in subjects], age=rng.integers(20, 80, 40)[subjects])
    dataset = make_dataset(frame.assign(town=rng.choice([*"abcdefghijklmnopqrst"], 40)[subjects]), target="kind")
    assert dataset.features.columns == ["f0", "f1", "f2", "age", "town"]
    assert_grouped_by(dataset, subjects)


def test_subjects_of_curves_in_a_column_or_in_the_target():
    subjects = np.arange(60) // 3
    frame = make_waves(60).assign(kind=subjects % 2)
    dataset = make_dataset(frame.assign(x=[f"P{code}" for code in subjects]), target="kind", curves={})
    assert_grouped_by(dataset, subjects)
    frame["kind"] = [f"{'ab'[code % 2]}-{code} {'xyz'[row % 3]}" for row, code in enumerate(subjects)]
    assert_grouped_by(make_dataset(frame, target="kind", label_pattern="[ab]", curves={}), subjects)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("keys", [{}, {"curves": {}}])
def test_replicates_without_an_id_stay_together_in_tests_and_tuning(shuffle, keys):
    frame, subjects = make_replicates(60, 3, 10, shuffle=shuffle)
    dataset, splits = prepare_frame(frame, **keys)
    assert_undivided([*splits.outer, *splits.inner[0]], subjects)
    assert_diagnostic(dataset.warnings, "grouped-clusters", 180, key="guards")


@pytest.mark.slow
def test_replicates_in_a_large_table():
    frame, subjects = make_replicates(4000, 3, 12)
    groups = pd.Series(make_dataset(frame).fold_groups)
    assert (groups.groupby(subjects).nunique() == 1).mean() > 0.99


def test_serial_dependence_gives_contiguous_folds():
    frame = make_series()
    dataset, splits = prepare_frame(frame)
    assert_contiguous([*splits.outer, *splits.inner[0]], np.arange(400))
    assert_diagnostic(dataset.warnings, "grouped-blocks", key="guards")
    assert prepare_frame(frame, guards=False)[0].fold_groups is None


@pytest.mark.slow
def test_contiguous_folds_score_near_chance_on_average():
    scores = []
    for seed in range(8):
        dataset, splits = prepare_frame(make_series(seed))
        folds = [(split.train, split.test) for split in splits.outer]
        predictions = cross_val_predict(KNeighborsClassifier(1), dataset.features.matrix, dataset.y, cv=folds)
        scores.append(np.mean(predictions == dataset.y))
    assert 0.43 < np.mean(scores) < 0.62


def test_serial_dependence_is_found_in_date_order_and_suggests_time():
    frame = make_series().assign(day=pd.date_range("2022-01-01", periods=400)).sample(frac=1, random_state=0)
    dataset, splits = prepare_frame(frame)
    assert_contiguous(splits.outer, frame.index.to_numpy())
    assert_diagnostic(dataset.warnings, "grouped-blocks", "day", key="time")
    assert prepare_frame(frame, time="day")[0].warnings == []


def test_a_date_that_looks_up_the_class_gives_contiguous_folds():
    frame = make_blobs(400, separation=0).assign(
        day=pd.date_range("2022-01-01", periods=400), kind=make_series()["kind"]
    )
    assert_diagnostic(make_dataset(frame, target="kind").warnings, "grouped-blocks", key="time")


def test_recordings_that_two_columns_identify():
    recording = np.arange(1280) // 20
    frame = make_blobs(1280, 6, separation=0).assign(who=recording // 8, clip=recording % 8)
    frame["kind"] = np.random.default_rng(0).integers(2, size=64)[recording]
    dataset = make_dataset(frame, target="kind")
    assert_grouped_by(dataset, recording)
    assert_diagnostic(dataset.warnings, "grouped-recordings")
    dataset = make_dataset(frame, target="kind", group=["who", "clip"])
    assert (dataset.groups.tolist(), len(dataset.features.columns), dataset.warnings) == (recording.tolist(), 6, [])


@pytest.mark.parametrize("order", [["kind"], ["fa"], ["kind", "fa"], ["site", "kind"]])
def test_sorting_independent_rows_raises_no_alarm(order):
    rng = np.random.default_rng(0)
    frame = make_blobs(400, 5, separation=0.5).assign(site=rng.integers(2, size=400))
    frame.iloc[:, :5] += 4 * rng.normal(size=(400, 1)) + frame[["site"]].to_numpy()
    assert make_dataset(frame.sort_values(order), target="kind").fold_groups is None


@pytest.mark.parametrize("seed", range(12))
def test_strong_features_raise_no_alarm(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([60, 300, 2000]))
    job, age = rng.integers(0, 12, rows), rng.integers(18, 90, rows)
    y = (age - 50) / 5 + (job % 3 - 1) + rng.logistic(size=rows) > 0
    frame = pd.DataFrame({"age": age, "job": [f"job {code}" for code in job], "hour": np.arange(rows) % 11})
    frame = frame.assign(pay=rng.lognormal(10 + y, 0.5).astype(int), visits=rng.poisson(3 + 9 * y))
    dataset = make_dataset(frame.assign(size=rng.normal(size=rows), kind=y))
    assert (len(dataset.features.columns), dataset.warnings) == (6, [])


@pytest.mark.parametrize("keys", [{}, {"group": "patient"}])
def test_equal_rows_of_different_subjects_are_coincidences(keys):
    frame = make_visits()
    splits = prepare_frame(frame, **keys)[1]
    assert {len(split.train) + len(split.test) for split in splits.outer} == {600}
    assert_undivided(splits.outer, frame["patient"].to_numpy())


def test_a_panel_trains_on_the_past_of_its_subjects():
    frame = make_visits()
    for split in prepare_frame(frame, time="visit")[1].outer:
        assert len(split.train) == 100 * frame["visit"][split.test].min()
    with raises_error("groups-span-periods", key="group"):
        prepare_frame(frame, time="visit", group="patient")


def test_a_fixed_split_that_divides_subjects_is_kept_with_a_warning():
    frame, subjects = make_replicates()
    dataset, splits = prepare_frame(frame.assign(x=subjects, part=["train"] * 80 + ["test"] * 40), split="part")
    assert len(splits.outer[0].train) == 80
    assert_undivided(splits.inner[0], subjects)
    assert_diagnostic(dataset.warnings, "grouped-by-column")


def test_group_pattern():
    frame, subjects = make_replicates(6)
    frame["x"] = [f"S{code}_{row}" for row, code in enumerate(subjects)]
    dataset = make_dataset(frame, target="kind", group="x", group_pattern=r"(.*)_\d+", drop="x")
    assert_grouped_by(dataset, subjects)
    assert not any(warning.code.startswith("grouped-") for warning in dataset.warnings)
    with raises_error("pattern-mismatch", key="group_pattern"):
        make_dataset(frame, target="kind", group="x", group_pattern="-")


def test_keep_drop_and_guards_false():
    frame, subjects = make_replicates()
    frame = frame.assign(x=[f"P{code}" for code in subjects])
    assert "x" in make_dataset(frame, target="kind", keep="x").features.columns
    assert_grouped_by(make_dataset(frame, target="kind", drop="x"), subjects)
    frame = pd.concat([frame, frame]).assign(row=range(240), same=1, copy=lambda f: f["kind"])
    curated = make_dataset(frame, target="kind", guards=False)
    assert (curated.features.columns, curated.fold_groups) == (["f0", "f1", "f2", "x", "row", "same", "copy"], None)


def test_a_placeholder_is_not_a_subject():
    frame, subjects = make_replicates(40)
    frame["x"] = np.where(frame["kind"] == 0, "none", [f"P{code}" for code in subjects])
    dataset, splits = prepare_frame(frame)
    assert "x" not in dataset.features.columns
    assert_undivided(splits.outer, subjects)


def test_a_large_recording_is_held_out_too():
    frame, subjects = make_replicates(40, 10, 6, noise=0.3)
    subjects = np.where((frame["kind"] == 0) & (subjects < 26), -1, subjects)
    assert_undivided(prepare_frame(frame.assign(x=[f"R{code}" for code in subjects]))[1].outer, subjects)


def test_the_rating_that_defines_the_target_is_not_a_subject():
    rating = np.random.default_rng(0).choice([1, 2, 3, 4, 5], 600, p=[0.03, 0.12, 0.57, 0.25, 0.03])
    dataset = make_dataset(make_blobs(600).assign(x=rating, high=rating > 3, kind=rating < 3), target="kind")
    assert dataset.fold_groups is None
    assert_diagnostic(dataset.warnings, "separating-columns", "x")


def test_bins_of_a_feature_that_define_the_target_are_not_subjects():
    week = np.arange(200) % 20
    period = np.array(["before", "early", "late", "after"])[week // 5]
    dataset = make_dataset(make_blobs(200).assign(week=week + 0.5, x=period, kind=week // 10), target="kind")
    assert dataset.fold_groups is None and "x" in dataset.features.columns


def test_a_value_that_defines_a_class_is_not_a_subject_unless_its_rows_are_alike():
    month = np.arange(360) % 12
    frame = make_blobs(360).assign(x=[f"M{index}" for index in month], kind=month == 11)
    assert make_dataset(frame, target="kind").fold_groups is None
    frame, subjects = make_replicates(8, 20, 10, noise=0.3)
    frame = frame.assign(x=[f"M{code}" for code in subjects], kind=np.array([0, 1, 1, 1, 2, 2, 2, 2])[subjects])
    assert_undivided(prepare_frame(frame)[1].outer, subjects)


def test_named_subjects_that_nearly_determine_the_class_are_held_out_without_similar_rows():
    subjects = np.arange(360) % 12
    y = (subjects % 2) ^ (np.random.default_rng(0).random(360) < 0.02)
    frame = make_blobs(360, separation=0).assign(x=np.array([*"abcdefghijkl"])[subjects], kind=y)
    assert_grouped_by(make_dataset(frame, target="kind"), subjects)


def test_a_name_alone_never_unbalances_the_folds():
    dataset = make_dataset(make_blobs(300).assign(ward_id=np.random.default_rng(0).geometric(0.25, 300)), target="kind")
    assert dataset.fold_groups is None and "ward_id" in dataset.features.columns


def test_chance_repeats_are_not_grouped_but_copies_are():
    lights = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (900, 5)), columns=[*"abcde"])
    assert make_dataset(lights.assign(kind=lights["a"] ^ lights["b"])).fold_groups is None
    assert len(set(make_dataset(pd.concat([make_blobs(40)] * 12)).fold_groups)) == 40
    assert_grouped_by(make_dataset(pd.concat([make_blobs(40), make_blobs(40)[:5]])), np.r_[:40, :5])
    sparse = make_blobs(100, 3)
    sparse.iloc[:60, :3] = 0.0
    assert make_dataset(sparse).fold_groups is None


@pytest.mark.parametrize("column", ["fa", "fe", "fj"])
def test_copies_with_one_value_changed(column):
    frame = make_blobs(80, 10, separation=0)
    assert_grouped_by(make_dataset(pd.concat([frame, frame[:40].assign(**{column: 0.5})])), np.r_[:80, :40])


def test_repeated_identifiers_are_grouped_without_evidence():
    patients = np.repeat(np.arange(20) * 7, 3)
    assert_grouped_by(make_dataset(make_blobs().assign(patient_id=patients), target="kind"), patients)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Case #", np.arange(1, 61)),
        ("n", np.random.default_rng(0).permutation(60)),
        ("filtered", np.sort(np.random.default_rng(0).permutation(90)[:60])),
        ("tens", np.random.default_rng(0).permutation(60) * 10),
        ("customerId", np.random.default_rng(0).integers(0, 10**6, 60)),
        ("who", [f"person {index}" for index in range(60)]),
    ],
)
def test_identifiers_are_left_out_unless_kept(name, values):
    frame = make_blobs().assign(**{name: values})
    dataset = make_dataset(frame, target="kind")
    assert name not in dataset.features.columns
    assert_diagnostic(dataset.notes, "identifier-columns", name, key="keep")
    assert name in make_dataset(frame, target="kind", keep=[name]).features.columns


def test_integer_measurements_years_and_days_are_features():
    rng = np.random.default_rng(0)
    columns = {"income": rng.integers(0, 10**6, 60), "acid": rng.integers(0, 50, 60)}
    columns |= {"age": np.sort(rng.integers(20, 60, 60)), "x": range(1950, 2010), "day": np.arange(60) % 31 + 1}
    assert make_dataset(make_blobs().assign(**columns), target="kind").features.columns[4:] == [*columns]


def test_ranks_and_amounts_that_correlate_with_a_measurement_are_features():
    frame = make_blobs()
    frame = frame.assign(x=frame["fa"].rank(), amount=(5e6 + 5e5 * frame["fb"]).round())
    frame["price"] = (5e5 + 5e4 * frame["fc"]).round()
    assert make_dataset(frame, target="kind").features.columns[4:] == ["x", "amount", "price"]
    codes = 10**6 * (1 + (frame["kind"] == "b")) + np.random.default_rng(0).permutation(10**5)[:60]
    assert "code" not in make_dataset(frame.assign(code=codes), target="kind").features.columns


def test_six_digit_codes_that_were_issued_by_class_are_left_out():
    frame = make_blobs()
    codes = 10**5 * (1 + (frame["kind"] == "b")) + np.random.default_rng(0).permutation(10**5)[:60]
    assert "x" not in make_dataset(frame.assign(x=codes), target="kind").features.columns


def test_an_increasing_number_on_rows_sorted_by_class_is_left_out():
    dataset = make_dataset(make_blobs().sort_values("kind").assign(x=np.arange(60) ** 2), target="kind")
    assert_diagnostic(dataset.warnings, "identifier-columns", "x", key="keep")


@pytest.mark.parametrize("copy", [[7, 3] * 30, ["yes", "no"] * 30, [None, 0.5] + [1.5, 0.5] * 29])
def test_a_copy_of_the_target_raises(copy):
    with raises_error("target-copy", "outcome", "kind", key="drop"):
        make_dataset(make_blobs().assign(outcome=copy), target="kind")


def test_a_column_that_separates_the_classes_warns():
    frame = make_blobs().assign(kind=lambda f: np.digitize(f["fb"], [0, 1]))
    assert_diagnostic(make_dataset(frame).warnings, "separating-columns", "fb", key="drop")


def test_only_missingness_that_reveals_the_class_excludes_a_column():
    frame, draws = make_blobs(200), np.random.default_rng(0).random(200)
    is_b = frame["kind"] == "b"
    dataset = make_dataset(frame.assign(x=frame["fa"].where(is_b & (draws < 0.4))), target="kind")
    assert "x" not in dataset.features.columns
    assert_diagnostic(dataset.warnings, "revealing-missingness", "x", key="keep")
    informative = frame["fa"].where(draws < np.where(is_b, 0.9, 0.1))
    assert "x" in make_dataset(frame.assign(x=informative), target="kind").features.columns
    frame = make_blobs(400, classes=10)
    assert "x" in make_dataset(frame.assign(x=frame["fa"].mask(frame["kind"] == "a")), target="kind").features.columns


def draw_correlated_ratings(row_count, seed=0):
    """Return independent rows of discrete columns so correlated that many rows are equal by chance."""
    rng = np.random.default_rng(seed)
    latent = rng.exponential(size=row_count)
    frame = pd.DataFrame(rng.poisson(latent[:, None] ** 2 / 4, (row_count, 9)).clip(max=2)).add_prefix("f")
    return frame.assign(kind=latent + rng.normal(0, 0.5, row_count) > 1)


@pytest.mark.parametrize("seed", range(3))
def test_chance_repeats_of_correlated_columns_are_not_grouped_but_copies_are(seed):
    frame = draw_correlated_ratings(600, seed)
    assert make_dataset(frame, target="kind").fold_groups is None
    frame = frame.drop_duplicates(frame.columns[:-1]).assign(kind=lambda f: np.arange(len(f)) % 2)
    assert_grouped_by(make_dataset(pd.concat([frame, frame]), target="kind"), np.tile(np.arange(len(frame)), 2))


def test_one_recording_per_class_gives_contiguous_folds():
    frame = make_series().assign(kind=np.arange(400) // 200)
    assert_contiguous(prepare_frame(frame)[1].outer, np.arange(400))


def test_decaying_signals_are_not_sort_keys():
    spikes = np.random.default_rng(0).random((400, 6)) < 0.04
    frame = pd.DataFrame(lfilter([1], [1, -0.95], spikes, axis=0)).add_prefix("f").assign(kind=make_series()["kind"])
    assert_contiguous(prepare_frame(frame)[1].outer, np.arange(400))


def test_a_column_whose_values_and_stems_are_both_groups():
    frame, cells = make_replicates(40, 6, 8, noise=0.2)
    frame.iloc[:, :8] += 3 * np.random.default_rng(1).normal(size=(20, 8))[cells // 2]
    frame = frame.assign(x=[f"S{cell // 2}-{cell % 2}" for cell in cells], kind=cells // 2 % 2)
    dataset = make_dataset(frame, target="kind")
    assert "x" not in dataset.features.columns
    assert_grouped_by(dataset, cells // 2)
