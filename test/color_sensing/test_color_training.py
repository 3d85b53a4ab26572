from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from color_sensing.color_names import MAX_COLORS
from color_sensing.exposure import Exposure
from color_sensing.samples import SampleSet
from color_sensing.training import logistic_regression
from color_sensing.training.evaluation import compute_confusion_matrix, split_samples
from color_sensing.training.sample_checks import find_colors_on_edges
from color_sensing.training.trainers import train_blog_model, train_default_model
from robot_core.errors import UserError
from support.colors import (
    SURFACE_COUNTS,
    YELLOW_COUNTS,
    generate_noisy_counts,
    generate_samples,
    generate_small_set,
)

SENSOR_TYPES = {
    "four channels": lambda counts: counts,
    "three channels": lambda counts: counts[:, :3],
    "few counts": lambda counts: np.round(counts / 150),
    "fractions of the sum": lambda counts: counts[:, :3] / counts[:, :3].sum(1, keepdims=True),
    "pulse periods": lambda counts: 1e6 / counts[:, :3],
    "saturated clear": lambda counts: np.minimum(counts, 10240),
}


def transform_counts(transform, sample_sets):
    return [replace(sample_set, counts=transform(sample_set.counts)) for sample_set in sample_sets]


@pytest.mark.parametrize("sensor_type", SENSOR_TYPES)
def test_default_recipe_learns_any_sensor_type(sensor_type):
    transform = SENSOR_TYPES[sensor_type]
    model = train_default_model(transform_counts(transform, generate_samples()))
    assert (
        compute_confusion_matrix(
            model, transform_counts(transform, generate_samples(seed=1))
        ).accuracy
        > 0.97
    )


@pytest.mark.parametrize("color_count", [2, 12, MAX_COLORS])
def test_default_recipe_learns_any_supported_color_count(color_count):
    levels = np.array(list(np.ndindex(4, 4, 2)))[:color_count]
    counts_by_color = {f"c{n}": 600 * 2.0**level for n, level in enumerate(levels)}
    model = train_default_model(generate_samples(counts_by_color))
    assert (
        compute_confusion_matrix(model, generate_samples(counts_by_color, seed=1)).accuracy > 0.95
    )


@pytest.mark.parametrize("lighting_gain", [0.75, 1.3, (1.12, 1, 0.88, 1.03)])
def test_lighting_change_needs_no_retraining(color_model, lighting_gain):
    relit = transform_counts(lambda counts: counts * lighting_gain, generate_samples(seed=1))
    assert compute_confusion_matrix(color_model, relit).accuracy > 0.97


@pytest.mark.parametrize("tape", ["black", "red", "green", "blue"])
def test_edge_is_not_labeled_as_a_third_color(color_model, tape):
    edge = np.vstack(
        [
            generate_noisy_counts(mix, 5)
            for mix in np.linspace(SURFACE_COUNTS[tape], SURFACE_COUNTS["white"], 21)
        ]
    )
    names = color_model.predict_labels(edge)
    assert set(names) <= {tape, "white", "unsure"}
    assert (names[0], names[-1]) == (tape, "white")


def test_unknown_surface_and_failed_sensor_are_unsure(color_model):
    assert set(
        color_model.predict_labels(np.vstack([generate_noisy_counts(YELLOW_COUNTS), np.zeros(4)]))
    ) == {"unsure"}


def test_outliers_from_a_lifted_sensor_do_not_move_the_class_means(color_model):
    model = train_default_model(
        transform_counts(
            lambda counts: np.vstack([counts, [[90, 80, 50, 230]] * 6]), generate_samples()
        )
    )
    assert np.allclose(model.class_means, color_model.class_means, rtol=0.02)


def test_distinct_tapes_are_not_reported_as_edges(color_model):
    assert not find_colors_on_edges(color_model)


def test_small_sets_of_many_colors_score_no_less_than_plain_multinomial_regression():
    def stack_samples(sample_sets):
        labels = [sample_set.name for sample_set in sample_sets for _ in sample_set.counts]
        return np.vstack([sample_set.counts for sample_set in sample_sets]), labels

    correct_counts = np.zeros(2)
    for seed in range(10):
        training_sets, test_sets = split_samples(generate_small_set(seed))
        confusion = compute_confusion_matrix(train_default_model(training_sets), test_sets)
        baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        counts, labels = stack_samples(test_sets)
        baseline.fit(*stack_samples(training_sets))
        baseline_count = (baseline.predict(counts) == labels).sum()
        correct_counts += confusion.counts.trace(), baseline_count
    assert correct_counts[0] >= correct_counts[1]


def test_samples_are_scaled_to_a_common_exposure(color_model):
    first, *rest = generate_samples()
    low_gain = Exposure(integration=first.exposure.integration, gain=4)
    model = train_default_model(
        [
            first,
            *(SampleSet(sample_set.name, sample_set.counts / 4, low_gain) for sample_set in rest),
        ]
    )
    assert np.allclose(model.class_means, color_model.class_means)


def test_end_of_each_sample_set_is_held_out():
    training_sets, test_sets = split_samples([SampleSet("red", np.arange(30.0).reshape(10, 3))])
    assert (training_sets[0].counts.max(), test_sets[0].counts.min()) == (20, 21)


def test_confused_color_pairs_are_reported():
    training_sets, test_sets = split_samples(
        generate_samples(SURFACE_COUNTS | {"crimson": SURFACE_COUNTS["red"] * 1.01})
    )
    assert list(
        compute_confusion_matrix(
            train_default_model(training_sets), test_sets
        ).find_confused_pairs()
    ) == [("crimson", "red")]


@pytest.mark.parametrize(
    ("sample_sets", "cause"),
    [
        (generate_samples()[:1], "needs 2 to 32 colours"),
        (transform_counts(lambda counts: counts[:2], generate_samples()), "only 2 readings"),
        (
            [*generate_samples(), SampleSet("pink", generate_noisy_counts(YELLOW_COUNTS))],
            "those of pink do not state",
        ),
    ],
)
def test_unusable_samples_are_rejected(sample_sets, cause):
    with pytest.raises(UserError, match=cause):
        train_default_model(sample_sets)


def test_blog_recipe_learns_raw_counts_and_fails_in_dim_light():
    model = train_blog_model(generate_samples())
    assert compute_confusion_matrix(model, generate_samples(seed=1)).accuracy > 0.95
    assert (
        compute_confusion_matrix(
            model, transform_counts(lambda counts: counts / 2, generate_samples())
        ).accuracy
        < 0.9
    )


def test_multinomial_fit_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = np.arange(3000) % 3
    features = rng.normal(5 + np.eye(3)[labels], 1) * (1, 10, 100)
    reference = LogisticRegression(alpha=1e-6, solver="newton-cg").fit(features, labels)
    weights = logistic_regression.fit_multinomial(features, labels)
    logits = features @ weights[:, 1:].T + weights[:, 0]
    assert np.allclose(logits, reference.decision_function(features), atol=0.05)


def test_binary_fit_agrees_with_unregularized_scikit_learn():
    rng = np.random.default_rng(0)
    is_positive = np.arange(300) % 3 == 0
    features = rng.normal(5 + is_positive[:, None], 1, (300, 3)) * (1, 10, 100)
    reference = LogisticRegression(alpha=0, solver="newton-cg", tol=1e-8).fit(features, is_positive)
    weights = logistic_regression.fit_binary(features, is_positive)
    logits = features @ weights[1:] + weights[0]
    assert np.allclose(logits, reference.decision_function(features), atol=0.05)


@pytest.mark.parametrize(
    "get_clear",
    [lambda rgb: rgb.sum(1), lambda rgb: np.full(len(rgb), 1024)],
    ids=["sum", "constant"],
)
def test_blog_recipe_accepts_a_redundant_clear_channel(get_clear):
    sample_sets = transform_counts(
        lambda counts: np.column_stack([counts[:, :3], get_clear(counts[:, :3])]),
        generate_samples(),
    )
    assert compute_confusion_matrix(train_blog_model(sample_sets), sample_sets).accuracy > 0.95
