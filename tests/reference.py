"""Textbook AdaBoost by brute force: one full comparison matrix per feature, in plain floats.

`audit` follows a fitted model round by round. It keeps its own weights, and checks that each split
is the best there is and that each value, error and weight is what the formulas give.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose


def all_cuts(X, categorical=(), weights=None):
    """The (cuts, rows) rows left of every threshold, with gaps on either side, and of every set.

    Also the feature of each cut that has values of it on both sides, or else -1. Given two
    channels of `weights`, the sets are only the prefixes of the categories by their mean label.
    """
    cuts, features = [], []
    for feature, x in enumerate(X.T):
        missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
        if feature in categorical and weights is not None:
            groups = np.array([*(x == value for value in values), *[missing][: int(missing.any())]])
            totals = groups @ weights
            cuts.append(groups[np.argsort(totals[:, 1] / totals.sum(axis=1))].cumsum(axis=0) > 0)
            features.append(np.full(len(groups), -1))
            continue
        if feature in categorical:
            sets = itertools.product([False, True], repeat=len(values))
            left = np.array([np.isin(x, values[list(chosen)]) for chosen in sets])
        else:
            left = x[None, :] <= values[:, None]
        for cut in [left, left | missing] if missing.any() else [left]:
            cuts.append(cut)
            features.append(np.where((~cut & ~missing).any(axis=1), feature, -1))
    return np.concatenate(cuts), np.concatenate(features)


@dataclass
class Rules:
    """`min_samples_leaf` and `monotonic_cst`, for weights in (negative, positive) channels."""

    least: int
    counts: np.ndarray
    directions: list
    smoothing: float = 0.0

    @classmethod
    def of(cls, model, counts, smoothing=0.0):
        directions = getattr(model, "monotonic_cst", None) or [0] * model.n_features_in_
        return cls(getattr(model, "min_samples_leaf", 1), counts, [*directions, 0], smoothing)

    def means(self, cuts, weights):
        """The mean label left and right of each cut."""
        sides = np.stack([cuts @ weights, ~cuts @ weights]) + self.smoothing + 1e-300
        return sides[..., 1] / sides.sum(axis=-1)

    def allow(self, cuts, features, rows, weights, limits, slack):
        allowed = np.minimum(cuts @ self.counts[rows], ~cuts @ self.counts[rows]) >= self.least
        if any(self.directions):
            means, direction = self.means(cuts, weights[rows]), np.take(self.directions, features)
            allowed &= (direction == 0) | ((means[1] - means[0]) * direction > slack)
            allowed &= ((means > limits[0] + slack) & (means < limits[1] - slack)).all(axis=0)
        return allowed


def loss(criterion, totals):
    """What a split minimises, for a leaf with (..., channels) totals."""
    totals = np.maximum(totals, 0)
    weight = totals.sum(axis=-1)
    if criterion == "class error":
        return weight - totals.max(axis=-1)
    if criterion == "class gini":
        return weight - (totals**2).sum(axis=-1) / (weight + 1e-300)
    negative, positive = np.split(totals, 2, axis=-1)
    if criterion == "error":
        return np.minimum(negative, positive).sum(axis=-1)
    if criterion == "gini":
        return (negative * positive / (negative + positive + 1e-300)).sum(axis=-1)
    return np.sqrt(negative * positive).sum(axis=-1)


def goes_left(split, x):
    if split.categories is None:
        left = x <= split.threshold
    else:
        left = np.isin(x, np.flatnonzero(split.categories))
    return np.where(np.isnan(x), split.missing_left, left)


def audit_tree(nodes, X, weights, criterion, depth, categorical, rules=None):
    """Check every node against (rows, channels) weights. Gives each row's leaf."""
    leaf_numbers = np.cumsum([node.split is None for node in nodes]) - 1
    leaves = np.zeros(len(X), int)

    rules = rules or Rules(1, np.ones(len(X)), [0])

    constrained = rules.least > 1 or any(rules.directions)

    def visit(number, rows, levels, limits):
        split, own = nodes[number].split, weights[rows] / weights[rows].sum()
        unsplit = achieved = loss(criterion, own.sum(axis=0))
        if split is None:
            leaves[rows] = leaf_numbers[number]
        else:
            left = goes_left(split, X[rows, split.feature])
            assert 0 < left.sum() < len(rows)
            achieved = loss(criterion, left @ own) + loss(criterion, ~left @ own)
            if split.categories is None and split.threshold < np.inf:
                x = X[rows, split.feature]
                low, high = x[x <= split.threshold].max(), x[x > split.threshold].min()
                assert split.threshold == low / 2 + high / 2
            feature, below = split.feature if split.threshold < np.inf else -1, [limits, limits]
            assert rules.allow(left[None], [feature], rows, weights, limits, 0).all()
            if any(rules.directions) and (direction := rules.directions[feature]):
                middle = rules.means(left, weights[rows]).mean()
                below = [(limits[0], middle), (middle, limits[1])][::direction]
            visit(nodes[number].left, rows[left], levels - 1, below[0])
            visit(nodes[number].left + 1, rows[~left], levels - 1, below[1])
        if levels > 0:
            cuts, features = all_cuts(X[rows], categorical, own if constrained else None)
            cuts = cuts[rules.allow(cuts, features, rows, weights, limits, 1e-9)]
            least = (loss(criterion, cuts @ own) + loss(criterion, ~cuts @ own)).min(
                initial=unsplit
            )
            assert achieved <= least + 1e-9
            assert split is None or levels > 1 or achieved < unsplit

    visit(0, np.arange(len(X)), depth, (-np.inf, np.inf))
    return leaves


def audit(model, X, y, sample_weight=None, categorical=()):
    """Check a classifier whose classes are 0, 1, ... Gives its scores on X."""
    algorithm, rate, n_classes = model.algorithm, model.learning_rate, y.max() + 1
    own = y[:, None] == np.arange(n_classes)
    signs = np.where(own[:, 1:] if n_classes == 2 else own, 1.0, -1.0)
    start = np.ones(len(y)) if sample_weight is None else sample_weight
    counts = start if (start == np.rint(start)).all() else np.ones(len(y))
    n_observations = counts.sum()
    rules = Rules.of(model, counts, (algorithm == "real") / n_observations)
    criterion = model.criterion
    if criterion == "auto":
        by_error = algorithm == "discrete" and model.max_depth == 1
        criterion = "root" if algorithm == "real" else "error" if by_error else "gini"

    scores = np.zeros(signs.shape)
    if algorithm in ("real", "gentle"):
        scores += 0.5 * np.log((start @ (signs > 0)) / (start @ (signs < 0)))
    weights = start[:, None] * (own if algorithm == "samme" else np.exp(-signs * scores))
    for learner in model._model.ensemble.learners:
        weights = weights / weights.sum()
        if algorithm == "samme":
            channels, name = weights, f"class {criterion}"
        else:
            channels, name = np.hstack([weights * (signs < 0), weights * (signs > 0)]), criterion
        leaves = audit_tree(learner.nodes, X, channels, name, model.max_depth, categorical, rules)
        totals = (leaves == np.arange(len(learner.values))[:, None]) @ channels
        error = loss("class error" if algorithm == "samme" else "error", totals).sum()
        assert_allclose(learner.error, error, atol=1e-10)
        scores = scores + learner.values[leaves]
        if error == 0:
            break

        if algorithm == "samme":
            weight = rate * np.log((1 - error) / error * (n_classes - 1))
            votes = learner.values.argmax(axis=1) if n_classes > 2 else learner.values[:, 0] > 0
            wrong = votes[leaves] != y
            assert_allclose([learner.weight, weights[wrong].sum()], [weight, error], atol=1e-8)
            weights = weights * np.exp(weight * wrong)[:, None]
            continue
        negative, positive = np.split(totals, 2, axis=1)
        if algorithm == "discrete":
            tied = np.isclose(positive, negative, rtol=1e-12, atol=0)
            values = np.where((positive > negative) & ~tied, 0.5, -0.5) * np.log(
                (1 - error) / error
            )
        elif algorithm == "real":
            smoothing = 1 / (n_observations * signs.shape[1])
            values = 0.5 * np.log((positive + smoothing) / (negative + smoothing))
        else:
            values = (positive - negative) / (positive + negative)
        assert_allclose(learner.values, rate * values, atol=1e-8)
        weights = weights * np.exp(-signs * rate * values[leaves])
    return scores


def audit_regressor(model, X, y, categorical=()):
    """Check a regressor. Gives its predictions on X."""
    weights, scaled = np.ones(len(y)), (y - y.min()) / np.ptp(y)
    learners, predictions = model._model.ensemble.learners, []
    for learner in learners:
        weights = weights / weights.sum()
        channels = weights[:, None] * np.column_stack([1 - scaled, scaled])
        rules = Rules.of(model, np.ones(len(y)))
        leaves = audit_tree(learner.nodes, X, channels, "gini", model.max_depth, categorical, rules)
        means = np.bincount(leaves, weights * y) / np.bincount(leaves, weights)
        assert_allclose(learner.values[:, 0], means, atol=1e-9)
        predictions.append(means[leaves])
        misses = np.abs(means[leaves] - y) / np.abs(means[leaves] - y).max()
        losses = {"linear": misses, "square": misses**2, "exponential": 1 - np.exp(-misses)}
        error = weights @ losses[model.loss]
        beta = error / (1 - error)
        expected = [error, model.learning_rate * np.log(1 / beta)]
        assert_allclose([learner.error, learner.weight], expected, atol=1e-8)
        weights = weights * beta ** ((1 - losses[model.loss]) * model.learning_rate)
    say = [learner.weight for learner in learners]
    return np.quantile(predictions, 0.5, axis=0, weights=say, method="inverted_cdf")


def audit_least_squares(model, X, y, sample_weight=None, categorical=()):
    """Check an `LSBoostRegressor`. Gives its predictions on X."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    rules = Rules.of(model, weights if (weights == np.rint(weights)).all() else np.ones(len(y)))
    predictions = np.full(len(y), np.average(y, weights=weights))
    variance = weights @ (y - predictions) ** 2
    for learner in model._model.ensemble.learners:
        residuals = y - predictions
        scaled = (residuals - residuals.min()) / np.ptp(residuals)
        channels = weights[:, None] * np.column_stack([1 - scaled, scaled])
        leaves = audit_tree(learner.nodes, X, channels, "gini", model.max_depth, categorical, rules)
        means = np.bincount(leaves, weights * residuals) / np.bincount(leaves, weights)
        assert_allclose(learner.values[:, 0], model.learning_rate * means, atol=1e-9)
        predictions = predictions + model.learning_rate * means[leaves]
        assert_allclose(learner.error, weights @ (y - predictions) ** 2 / variance, atol=1e-9)
    return predictions
