import numpy as np
import pytest
from scipy.special import logit
from sklearn.svm import SVC
from support import board, drifting, read_csv, save_months, train

import malfit
from datamodules.errors import InputError
from datamodules.oracle import Labelled, with_mistakes
from lightning_modules.classical.trees import from_booster, leaf_sums
from lightning_modules.drift.scout import similarity
from lightning_modules.drift.scout.alarms import Scored, thresholds
from lightning_modules.drift.scout.answers import Answers
from lightning_modules.drift.scout.check import Check, contradictions
from lightning_modules.drift.scout.committee import Committee, fit_trees, keys_of
from lightning_modules.drift.scout.coreset import choose_coreset
from lightning_modules.drift.scout.queries import Review, choose
from lightning_modules.drift.scout.updates import fit_committee


def answers_on(features, labels, priors=0.0):
    return Answers(features, np.asarray(labels), np.broadcast_to(priors, len(labels)), np.ones(len(labels), int))


@pytest.fixture(scope="module")
def first():
    rows = drifting(months=1, rows=1500)
    coreset, _ = choose_coreset(rows["X"], rows["y"], np.random.default_rng(0))
    return coreset, fit_committee(coreset, None, 0)


def test_similarity_and_the_machine_match_their_definitions():
    rng = np.random.default_rng(0)
    rows = (rng.random((120, 150)) < 0.1).astype(np.uint8)
    labels, common = (rows[:, :9].sum(1) > 0).astype(int), rows.astype(int) @ rows.T
    kernel = (common + 1) / (np.add.outer(common.diagonal(), common.diagonal()) - common + 1)
    bits = similarity.Cuts.fit(rows)(rows)
    assert similarity.among(bits) == pytest.approx(kernel, abs=1e-6)
    weights = similarity.fit_machine(bits, labels, np.full(120, 3.0))
    margins, nearest = similarity.margins(bits[:60], bits[60:], weights[60:])
    assert margins == pytest.approx(kernel[:60, 60:] @ weights[60:], abs=1e-4)
    assert nearest == pytest.approx(kernel[:60, 60:].max(1))
    library = SVC(C=3, kernel="precomputed").fit(kernel, labels)
    assert kernel @ weights == pytest.approx(library.decision_function(kernel), abs=0.2)


def test_the_saved_trees_give_lightgbms_odds():
    rows = drifting(months=2)
    booster = fit_trees(rows["X"], rows["y"], None, 0)
    assert (
        leaf_sums(from_booster(booster), rows["X"])[:, 1].tolist()
        == booster.predict(rows["X"], raw_score=True).tolist()
    )


def test_numbers_that_are_closer_have_more_bits_in_common():
    column = np.linspace(-3, 3, 301, dtype="f4")[:, None]
    to_last = similarity.among(similarity.Cuts.fit(column)(column))[-1]
    assert (np.diff(to_last) >= 0).all() and len(set(to_last)) > 10


def test_answers_are_weighed_by_how_often_repeats_disagree():
    rows = np.eye(40, dtype="f4")
    single = answers_on(rows[:1], [1], priors=-10).posteriors()
    assert single.are_reliable and single.logits == pytest.approx([-2.8 - logit(0.5 / 20 / 2)])
    disputed = answers_on(rows[[0, *range(1, 31), *range(1, 31)]], [1] * 31 + [0] * 10 + [1] * 20, -10).posteriors()
    assert disputed.error == pytest.approx(10.5 / 50 / 2) and not disputed.are_reliable
    assert disputed.in_place_of(np.array([9.0, 9.0]), keys_of(rows[[0, 39]])) == pytest.approx([-0.657, 9], abs=1e-3)


def test_a_vector_is_bought_once_and_many_copies_come_first(first):
    _, model = first
    rows = drifting(months=5)["X"][800:]
    uncertainty = (review := Review.of(model, rows)).uncertainty[review.vector]
    middling = int(np.argsort(uncertainty)[100])
    rows = np.r_[rows, rows[[middling] * 300]]
    review, none = Review.of(model, rows), answers_on(rows[:0], []).posteriors()
    chosen = choose(model, review, none, np.arange(500), 20)
    assert chosen[0] == middling and len(set(review.vector[chosen])) == 20
    assert uncertainty[chosen[1:]].mean() > 2 * uncertainty.mean()
    known = answers_on(rows[chosen[1:]], uncertainty[chosen[1:]] > 1, -4).posteriors()
    assert not set(choose(model, review, known, np.arange(500), 20)) & set(chosen[1:])
    assert len(choose(model, review, none, np.arange(500), 5000)) == 200


def test_queries_have_sure_controls_of_both_classes(first):
    review = Review.of(first[1], rows := drifting(months=1, rows=20_000, seed=2)["X"])
    chosen = choose(first[1], review, answers_on(rows[:0], []).posteriors(), np.arange(20_000), 50)
    priors = review.priors[review.vector[chosen]]
    assert len(set(chosen)) == 50 and (priors <= -2).sum() >= 3 and (priors >= 2).sum() == 3


def checked(first, answers, standing=None, recent=None):
    """The objection to learning these answers, where the first model is the best."""
    (coreset, best), posteriors = first, answers.posteriors()
    candidate, recent = fit_committee(coreset, posteriors, 0), coreset.features[:0] if recent is None else recent
    return Check(coreset, candidate, standing or best, best, posteriors, answers, recent).objection(), candidate


def test_an_answer_settles_its_vector_and_harmful_answers_are_not_promoted(first):
    coreset, model = first
    surest = coreset.features[model.probabilities(coreset.features)[:, 0].argmax()][None]
    objection, candidate = checked(first, answers_on(surest, [1], -9))
    assert not objection and candidate.probabilities(surest)[0, 1] > 0.5
    rows = drifting(months=1, rows=1500, seed=1)
    swapped = answers_on(rows["X"], 1 - rows["y"])
    objection, candidate = checked(first, swapped)
    assert "trusted benign rows, and the model in use" in objection
    assert "trusted benign rows, and the best earlier model" in checked(first, swapped, standing=candidate)[0]


def test_harm_to_recent_rows_alone_is_seen(first):
    rows = drifting(months=1, rows=1500, seed=1)
    recent = rows["X"][rows["y"] == 1] + np.float32([0] * 6 + [6, 6])
    assert "sure, recent malware verdicts" in checked(first, answers_on(recent[:80], [0] * 80), recent=recent)[0]
    assert not checked(first, answers_on(recent[:80], [1] * 80), recent=recent)[0]


def test_only_a_model_that_is_no_worse_becomes_the_best(first):
    coreset, model = first
    none = answers_on(coreset.features[:0], [])
    worse = Committee(model.arrays)
    worse.trusted_logits = np.abs(coreset.logits_under(model))
    checks = [Check(coreset, new, worse, model, none.posteriors(), none, none.features) for new in (model, worse)]
    assert [check.is_best() for check in checks] == [True, False]


def test_contradictions_add_up_over_small_rounds_until_they_are_approved():
    """An answer against a sure verdict counts log(0.9 / 0.15) = 1.79, or half in a small round. The limit is 4."""
    answers, rounds = answers_on(np.zeros((6, 1)), [1] * 6, -5), np.arange(6)
    assert not contradictions(answers[:4], rounds[:4], [3], [])
    assert set(contradictions(answers[:5], rounds[:5], [2, 3, 4], [])) == {2, 3, 4}
    assert not contradictions(answers, rounds, [5], [])
    rounds = np.repeat([0, 1], [5, 3])
    answers = answers_on(np.zeros((8, 1)), [1] * 8, -5)
    assert "3 of 3 answers on samples that looked like benign" in contradictions(answers, rounds, [1], [0])[1]
    assert not contradictions(answers, rounds, [1], [])


@pytest.mark.parametrize("careless", [lambda y: 1 - y, np.zeros_like, np.ones_like])
def test_a_run_refuses_careless_months_and_goes_on_after_them(tmp_path, caplog, careless):
    arrays = drifting(months=7, rows=300)
    arrays["y"][900:1500] = careless(arrays["y"][900:1500])
    with caplog.at_level("INFO"):
        train(tmp_path, *save_months(tmp_path / "a.npz", arrays), "method=scout", "labels_per_month=50")
    refused = [line for line in caplog.messages if "not promoted" in line]
    assert len(refused) == 2 and "2020-04" in refused[0] and "2020-05" in refused[1]
    assert float(read_csv(tmp_path / "months.csv")[-1]["f1"]) > 0.9


def test_wrong_initial_labels_are_not_taken_for_hard_rows():
    rows, rng = drifting(months=1, rows=3000), np.random.default_rng(1)
    coreset, _ = choose_coreset(rows["X"], rows["y"] ^ (rng.random(3000) < 0.2), rng)
    sure = abs(coreset.logits) > 1
    assert ((coreset.logits > 0) != (coreset.features[:, :3].mean(1) > 2))[sure].mean() < 0.12


def test_corrected_rows_are_kept_with_their_label_however_surprising():
    rows, rng = drifting(months=1, rows=6000), np.random.default_rng(1)
    labels, corrected = rows["y"] ^ (rng.random(6000) < 0.2), np.arange(6000) < 60
    labels[:30] = 1 - rows["y"][:30]
    rows["X"][60:63], labels[60:63] = rows["X"][0], 1 - labels[0]  # Copies do not outvote a correction.
    coreset, _ = choose_coreset(rows["X"], labels, rng, corrected)
    logits = dict(zip(coreset.keys, coreset.logits, strict=True))
    assert min(logits[key] * sign for key, sign in zip(keys_of(rows["X"][:60]), 2 * labels[:60] - 1, strict=True)) > 5


def test_a_threshold_counts_expected_and_answered_benign_rows(first):
    coreset, model = first
    features = np.arange(4, dtype="f4")[:, None]
    month = Scored(keys_of(features), np.array([975, 20, 5, 100]), np.array([-20.0, -9, 20, 25]))
    unanswered = thresholds([month] * 3, answers_on(features[:0], []).posteriors(), model, coreset)
    assert logit(list(unanswered.values())) == pytest.approx([-9, -9], abs=1e-3)
    answered = thresholds([month] * 3, answers_on(features[2:3], [0]).posteriors(), model, coreset)
    assert answered["0.1%"] > 0.99 and answered["1%"] == unanswered["1%"]


def test_a_run_follows_drift_and_reports_its_operating_points(tmp_path):
    arrays = drifting(months=10, rows=300)
    data = [*save_months(tmp_path / "a.npz", arrays), "method=scout"]
    frozen, kept_up = train(tmp_path / "a", *data), train(tmp_path / "b", *data, "labels_per_month=15")
    assert kept_up["months/mean_f1"] > max(0.9, frozen["months/mean_f1"] + 0.15)
    drift = [float(line["drift"]) for line in read_csv(tmp_path / "a/month_details.csv")]
    assert drift[0] < 0.12 and max(drift) > 0.15
    assert len(board(tmp_path / "a").Scalars("by_month/drift")) == 8
    last, probabilities = (
        read_csv(tmp_path / "a/month_details.csv")[-1],
        malfit.load(tmp_path / "a").predict_proba(arrays["X"][2700:]),
    )
    above, malware = probabilities[:, 1] > float(last["threshold_at_1%"]), arrays["y"][2700:] == 1
    assert [float(last[f"{key}_at_1%"]) for key in ("fpr", "detection")] == pytest.approx(
        [above[~malware].mean(), above[malware].mean()], abs=1e-5
    )


def test_the_oracle_errs_at_its_rate_and_never_in_the_scores(tmp_path, months):
    labels = np.arange(4000) % 2
    true = Labelled(np.zeros((4000, 1)), labels, labels + 7)
    wrong = with_mistakes(true, true.labels, true.families, 0.1, np.random.default_rng(0))
    assert (wrong.labels != labels).mean() == pytest.approx(0.1, abs=0.02)
    assert (wrong.families == wrong.labels + 7).all()
    options = [*months, "method=active", "learner=decision_tree", "labels_per_month=200"]
    right, lying = train(tmp_path / "a", *options), train(tmp_path / "b", *options, "oracle_error=1")
    assert lying["months/mean_f1"] < right["months/mean_f1"] - 0.2
    assert read_csv(tmp_path / "a/months.csv")[0] == read_csv(tmp_path / "b/months.csv")[0]


@pytest.mark.parametrize("option", ["learner=lightgbm", "data.target=family", "oracle_error=10"])
def test_refusals(tmp_path, months, option):
    with pytest.raises(InputError, match=r"needs learner=committee|tells malware from benign|is a fraction"):
        train(tmp_path, *months, "method=scout", option)


def test_a_handful_of_rows_is_enough_to_run(tmp_path):
    arrays = drifting(months=4, rows=6, seed=3)
    train(tmp_path, *save_months(tmp_path / "a.npz", arrays), "method=scout", "labels_per_month=50")
    assert [line["labels_used"] for line in read_csv(tmp_path / "months.csv")] == ["6", "6"]
