"""Many L2-penalised logistic regressions on subsets of one matrix, fitted together. Internal.

One fit spends its time streaming the features from memory, for two matrix-vector products an
iteration. Cross-validation repeats that for every fold. Here the folds share each pass, so the
products are matrix-matrix ones, which run at the processor's speed and not the memory's.
"""

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

_AXES = 256  # The principal axes that the preconditioner flattens.
_TOLERANCE = 1e-6  # On twice the estimated distance from the least loss.
_MAX_ITERATIONS = 300


class Problem:
    """Features `[rows, dim]`, with target distributions `[known, classes]` for the first rows."""

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        known = len(targets)
        # This scaling only keeps float32 accurate. Each fit undoes it with its own.
        self.all = features - features[:known].mean(axis=0, dtype=float).astype(np.float32)
        self.features = self.all[:known]
        variance = np.einsum("nd,nd->d", self.features, self.features, dtype=float) / known
        self.all /= np.where(variance > 0, np.sqrt(variance), np.inf).astype(np.float32)
        # Two classes need only the second one's logit.
        self.targets = np.ascontiguousarray(targets.T[1:] if targets.shape[1] == 2 else targets.T)
        _, singular, self.axes = randomized_svd(
            self.features, min(_AXES, *self.features.shape), n_iter=1, random_state=0
        )
        self.variances = singular**2 / known


class Fits:
    """One regression for each subset of rows, on features standardised by that subset alone.

    `weights` is `[fits, logits, dim + 1]`, with the unpenalised intercept last.
    """

    def __init__(self, problem: Problem, subsets: list[np.ndarray]) -> None:
        self._problem = problem
        features = problem.features
        self._shares = np.zeros((len(subsets), 1, len(features)), np.float32)
        for shares, rows in zip(self._shares, subsets, strict=True):
            shares[0, rows] = 1 / len(rows)
        self._mean = _times(self._shares, features)
        variance = _times(self._shares, np.square(features)) - self._mean**2
        self._gain = (variance > 1e-5) / np.sqrt(np.maximum(variance, 1e-5))
        shape = (len(subsets), len(problem.targets), features.shape[1] + 1)
        self.weights = np.zeros(shape, np.float32)

    def predict(self, subsets: list[np.ndarray]) -> list[np.ndarray]:
        """Each fit's class probabilities `[rows, classes]` for its own subset of rows."""
        wanted = np.concatenate(subsets)
        first, last = (wanted.min(), wanted.max()) if len(wanted) else (0, 0)
        probabilities = _to_probabilities(
            self._logits(self.weights, self._problem.all[first : last + 1])
        )
        if probabilities.shape[1] == 1:
            probabilities = np.concatenate([1 - probabilities, probabilities], axis=1)
        return [fit.T[rows - first] for fit, rows in zip(probabilities, subsets, strict=True)]

    def solve(self, penalties: np.ndarray, active: np.ndarray | bool = True) -> None:
        """Minimises mean cross-entropy + penalty / 2 * |w|^2, from the present weights.

        This is preconditioned conjugate gradients (Polak-Ribiere). Each fit takes its own steps
        and stops by itself, so none depends on the labels that only the others see.
        """
        problem = self._problem
        decay = np.zeros_like(self.weights[:, :1])
        decay[..., :-1] = penalties.reshape(-1, 1, 1)
        moving = np.broadcast_to(active, len(decay)).reshape(-1, 1, 1)
        logits = self._logits(self.weights, problem.features)
        probabilities = _to_probabilities(logits.copy())
        curvature = (probabilities * (1 - probabilities)) @ self._shares.swapaxes(1, 2)
        curvature = curvature.mean(axis=1, keepdims=True) + 1e-6
        direction, last_descent = np.zeros_like(self.weights), np.zeros_like(self.weights)
        last_gap = np.ones_like(curvature)
        for _ in range(_MAX_ITERATIONS):
            gradient = self._gradient(probabilities) + decay * self.weights
            descent = -self._precondition(gradient, curvature, decay[..., :1])
            gap = -_dot(gradient, descent)
            moving = moving & (gap > _TOLERANCE)
            if not moving.any():
                return
            momentum = np.maximum(gap + _dot(gradient, last_descent), 0) / last_gap
            direction = descent + momentum * direction
            direction = moving * np.where(_dot(gradient, direction) < 0, direction, descent)
            self._step(direction, gradient, decay, logits, probabilities)
            last_descent, last_gap = descent, np.maximum(gap, _TOLERANCE)

    def _step(
        self,
        direction: np.ndarray,
        gradient: np.ndarray,
        decay: np.ndarray,
        logits: np.ndarray,
        probabilities: np.ndarray,
    ) -> None:
        """Takes Newton's step along `direction`, halved for as long as it overshoots.

        `logits` and `probabilities` change in place, since they can take most of the memory.
        """
        change = self._logits(direction, self._problem.features)
        mean_change = _row_sums(probabilities, change)
        bend = _dot(self._shares, _row_sums(probabilities, change, change) - mean_change**2)
        stiffness = _dot(decay * direction, direction)
        slope = _dot(gradient, direction)
        size = -slope / (np.maximum(bend, 0) + stiffness + 1e-20)
        for _ in range(30):
            np.multiply(size, change, out=probabilities)
            probabilities += logits
            _to_probabilities(probabilities)
            rise = _dot(self._shares, _row_sums(probabilities, change) - mean_change)
            overshot = rise + size * stiffness > -1.5 * slope
            if not overshot.any():
                break
            size = np.where(overshot, size / 2, size)
        self.weights += size * direction
        change *= size
        logits += change

    def _logits(self, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`[fits, logits, rows]`. Standardising the weights spares a copy of the features a fit."""
        slopes = weights[..., :-1] * self._gain
        intercepts = weights[..., -1:] - (slopes * self._mean).sum(axis=2, keepdims=True)
        logits = _times(slopes, features.T)
        logits += intercepts
        return logits

    def _gradient(self, probabilities: np.ndarray) -> np.ndarray:
        errors = probabilities - self._problem.targets
        errors *= self._shares
        total = errors.sum(axis=2, keepdims=True)
        slopes = (_times(errors, self._problem.features) - total * self._mean) * self._gain
        return np.concatenate([slopes, total], axis=2)

    def _precondition(
        self, gradient: np.ndarray, curvature: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray:
        """Divides by an estimate of the Hessian. It changes the route and not the solution."""
        axes, slopes = self._problem.axes, gradient[..., :-1]
        inverse = 1 / (curvature * self._problem.variances + penalty)
        rest = inverse[..., -1:]
        slopes = rest * slopes + _times(_times(slopes, axes.T) * (inverse - rest), axes)
        return np.concatenate([slopes, gradient[..., -1:] / curvature], axis=2)


def _to_probabilities(logits: np.ndarray) -> np.ndarray:
    """Overwrites the logits, which can take most of the memory."""
    if logits.shape[1] == 1:
        return expit(logits, out=logits)
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def _row_sums(*stacks: np.ndarray) -> np.ndarray:
    """The product of the stacks, summed over the logits `[fits, 1, rows]`."""
    return np.einsum(",".join(["flr"] * len(stacks)) + "->fr", *stacks)[:, None]


def _times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`stack @ matrix` as one product; NumPy would make one for each fit."""
    return (stack.reshape(-1, stack.shape[2]) @ matrix).reshape(*stack.shape[:2], -1)


def _dot(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return (these * those).sum(axis=(1, 2), keepdims=True)
