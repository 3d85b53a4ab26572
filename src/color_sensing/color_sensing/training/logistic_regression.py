"""Logistic regression by Newton's method. Both recipes use this one solver.

With so few weights, the default recipe's fit takes a tenth of the time of importing scikit-learn.
"""

import numpy as np
from numpy.typing import NDArray

from color_sensing.samples import FloatArray

L2_PENALTY = 0.6  # on the squared weights of the whitened features
MIN_DAMPING = 1e-6  # added to the Hessian's diagonal, which is singular without a penalty
MAX_ITERATIONS = 60
CONVERGENCE_TOLERANCE = 1e-3  # on the squared Newton decrement


def fit_multinomial(features: FloatArray, class_indices: NDArray[np.intp]) -> FloatArray:
    """Fit an L2-regularized softmax. Return per class the bias, then one weight per feature."""
    # The features are whitened, so that the penalty does not favour brightness over hue.
    mean = features.mean(0)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(features.T) + 1e-9 * np.eye(len(mean))))
    weights = _minimize_cross_entropy((features - mean) @ whitening.T, class_indices, L2_PENALTY)
    slopes = weights[:, 1:] @ whitening
    return np.column_stack([weights[:, 0] - slopes @ mean, slopes])


def fit_binary(features: FloatArray, is_positive: NDArray[np.bool_]) -> FloatArray:
    """Fit an unregularized sigmoid. Return the bias, then one weight per feature.

    Separable data has no finite optimum; the fit then stops when the loss is close to zero.
    """
    mean, scale = features.mean(0), features.std(0) + 1e-9  # only to condition the problem
    negative, positive = _minimize_cross_entropy(
        (features - mean) / scale, is_positive.astype(np.intp), l2_penalty=0.0
    )
    weights = positive - negative
    slopes = weights[1:] / scale
    return np.concatenate([[weights[0] - slopes @ mean], slopes])


def _minimize_cross_entropy(
    features: FloatArray, class_indices: NDArray[np.intp], l2_penalty: float
) -> FloatArray:
    """Return softmax weights (classes, 1 + features), by Newton's method with step halving."""
    inputs = np.column_stack([np.ones(len(features)), features])
    targets = np.eye(class_indices.max() + 1)[class_indices]
    class_count, term_count = targets.shape[1], inputs.shape[1]

    def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
        """Return the loss and the class probabilities."""
        logits = inputs @ weights.T
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        return l2_penalty / 2 * np.vdot(weights, weights) - np.vdot(targets, logits), np.exp(logits)

    weights, diagonal = np.zeros((class_count, term_count)), np.arange(class_count)
    loss, probabilities = compute_loss(weights)
    for _ in range(MAX_ITERATIONS):
        gradient = (probabilities - targets).T @ inputs + l2_penalty * weights
        weighted = (probabilities[:, :, None] * inputs[:, None]).reshape(len(inputs), -1)
        hessian = max(l2_penalty, MIN_DAMPING) * np.eye(weights.size) - weighted.T @ weighted
        blocks = hessian.reshape(class_count, term_count, class_count, term_count)
        blocks[diagonal, :, diagonal] += (weighted.T @ inputs).reshape(-1, term_count, term_count)
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(weights.shape)
        if np.vdot(step, gradient) < CONVERGENCE_TOLERANCE:
            break
        while (candidate := compute_loss(weights - step))[0] > loss:
            step /= 2
        weights, (loss, probabilities) = weights - step, candidate
    return weights
