"""The classifiers that the default recipe is compared with."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from color_sensing.samples import FloatArray, SampleSet
from color_sensing.training.trainers import train_blog_model, train_default_model

Predictor = Callable[[FloatArray], Sequence[str]]  # from counts to labels

DEFAULT_METHOD, BLOG_METHOD, MULTINOMIAL_METHOD = "ours", "the blog's method", "plain multinomial"


def stack_samples(sample_sets: Sequence[SampleSet]) -> tuple[FloatArray, np.ndarray]:
    """Return all counts, and the true label of each row."""
    labels = [sample_set.name for sample_set in sample_sets for _ in sample_set.counts]
    return np.vstack([sample_set.counts for sample_set in sample_sets]), np.array(labels)


def train_multinomial(sample_sets: Sequence[SampleSet]) -> Pipeline:
    """Fit scikit-learn's default logistic regression to standardized counts."""
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return pipeline.fit(*stack_samples(sample_sets))


def train_predictors(sample_sets: Sequence[SampleSet]) -> dict[str, Predictor]:
    return {
        DEFAULT_METHOD: train_default_model(sample_sets).predict_labels,
        BLOG_METHOD: train_blog_model(sample_sets).predict_labels,
        MULTINOMIAL_METHOD: train_multinomial(sample_sets).predict,
    }
