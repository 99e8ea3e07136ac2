"""What each feature does in a model: its step function, its contributions, its importance."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from .._backends import Array, HostArray
from .ensemble import Ensemble, Learner, Split
from .model import Model
from .schema import Category, Kind
from .scoring import by_chunks, forest_of, step_tables
from .steps import merge_stumps
from .tables import Table


@dataclass(frozen=True)
class ShapeFunction:
    """What one feature adds to the score, centred on the training data.

    An estimator's `shape_functions` method returns one for each feature that its stumps use. With
    more than two classes, `values` and `missing` have a last axis of classes.

    Attributes
    ----------
    feature : int
        The position of the column.
    name : str
        The name of the column, or `x` and its position.
    kind : str
        What the column holds. The thresholds of a "datetime" count seconds from 1970 in UTC, and
        those of a "duration" count seconds.
    thresholds : array or None
        For a numeric feature, the increasing values at which the function steps: `values[i]` holds
        for `thresholds[i - 1] < x <= thresholds[i]`.
    categories : list or None
        For a categorical feature, its categories: `values[i]` holds for `categories[i]`.
    values : array
        What each step or category adds to the score.
    missing : float or array
        What a missing value adds, or a category that was not seen in training.
    shares : array or None
        The share of the training rows, by weight, for which `values[i]` holds. None, like
        `missing_share`, if the model was fitted by xpboost 0.1.0.
    missing_share : float or None
        The share of the training rows in which the feature is missing.
    """

    feature: int
    name: str
    kind: Kind
    thresholds: HostArray | None
    categories: list[Category] | None
    values: HostArray
    missing: float | HostArray
    shares: HostArray | None = None
    missing_share: float | None = None


def shape_functions(model: Model, divisor: float) -> dict[str, ShapeFunction]:
    """The function of each feature that a model of stumps uses, by name."""
    schema, shapes = model.schema, {}
    stumps = defaultdict(list)
    for learner in model.ensemble.learners:
        if (split := learner.nodes[0].split) is not None:
            stumps[split.feature].append((split, learner.nodes[1].share))
    for step in merge_stumps(model.ensemble)[1]:
        values = (step.values - step.mean) / divisor
        values = values[:, 0] if values.shape[1] == 1 else values
        thresholds, codes = step.thresholds, schema.codes.get(step.feature)
        if thresholds is None:
            entries = list((codes or {}).values())
        else:
            thresholds = thresholds[thresholds < np.inf]  # nothing lies above infinity
            entries = list(range(len(thresholds) + 1))
        name, kind = schema.name(step.feature), schema.kinds[step.feature]
        labels = None if codes is None else list(codes)
        shares, missing_share = None, None
        if schema.shares is not None:
            *of_codes, missing_share = schema.shares.get(step.feature, (0.0,))
            if thresholds is None:
                # Categories that have one code were counted together, and get equal parts.
                shares = np.array(of_codes)[entries] / np.bincount(entries)[entries]
            else:
                shares = _step_shares(stumps[step.feature], thresholds, missing_share)
        shapes[name] = ShapeFunction(
            step.feature, name, kind, thresholds, labels, values[entries], values[-1],
            shares, missing_share,
        )  # fmt: skip
    return shapes


def _step_shares(
    stumps: list[tuple[Split, float]], thresholds: HostArray, missing_share: float
) -> HostArray:
    """The share of the rows between thresholds, from each stump's split and its left share."""
    at_most = {split.threshold: left - missing_share * split.missing_left for split, left in stumps}
    running = np.array([0.0, *(at_most[threshold] for threshold in thresholds.tolist()), 1.0])
    # Neither rounding, nor a warm start on other rows, may make a share negative.
    return np.diff(np.minimum(np.maximum.accumulate(running), 1 - missing_share))


def contributions(ensemble: Ensemble, table: Table, n_features: int) -> Array:
    """(rows, features + 1, outputs) parts of the summed scores; the last is their training mean."""
    backend, xp = table.backend, table.backend.xp
    outputs = len(ensemble.base)

    if ensemble.only_stumps:
        steps = step_tables(ensemble, table)
        features = steps.features
        bias = steps.constant + sum(step.mean for step in steps.steps)
        means = [backend.array(step.mean) for step in steps.steps]

        def fill(parts: Array, columns: Array) -> None:
            for step, mean, term in zip(
                steps.steps, means, steps.terms(backend, columns), strict=True
            ):
                parts[step.feature, ...] = term - mean

    else:
        forest = forest_of(ensemble, table)
        features = forest.features
        leaf_numbers = np.concatenate([np.arange(len(each.values)) for each in ensemble.learners])
        numbers = forest.payload(backend, leaf_numbers)
        paths = [_path_contributions(learner) for learner in ensemble.learners]
        bias = ensemble.base + sum(mean for mean, _ in paths)
        tables = [{j: backend.array(table) for j, table in of.items()} for _, of in paths]

        def fill(parts: Array, columns: Array) -> None:
            for trees, leaves in forest.reach(backend, columns, numbers):
                for line, by_feature in enumerate(tables[trees]):
                    for feature, of_leaf in by_feature.items():
                        parts[feature, ...] += backend.gather(of_leaf, leaves[line, :])

    def of_chunk(columns: Array) -> Array:
        parts = backend.full((n_features + 1, columns.shape[1], outputs), 0.0)
        fill(parts, columns)
        parts[-1, ...] = backend.array(bias)
        return xp.permute_dims(parts, (1, 0, 2))

    return by_chunks(table, features, max(32, n_features * outputs // 8), of_chunk)


def _path_contributions(learner: Learner) -> tuple[HostArray, dict[int, HostArray]]:
    """A tree's mean, and by feature the (leaves, outputs) steps in it on the way to each leaf."""
    nodes, means = learner.nodes, learner.node_values()
    on_path: list[dict[int, HostArray]] = [{} for _ in nodes]
    tables = {}
    for number, node in enumerate(nodes):
        if node.split is not None:
            feature = node.split.feature
            tables[feature] = np.zeros_like(learner.values)
            for child in (node.left, node.left + 1):
                step = on_path[number].get(feature, 0) + means[child] - means[number]
                on_path[child] = on_path[number] | {feature: step}
    leaves = (path for node, path in zip(nodes, on_path, strict=True) if node.split is None)
    for leaf, path in enumerate(leaves):
        for feature, step in path.items():
            tables[feature][leaf] = step
    return means[0], tables


def importances(model: Model) -> HostArray:
    """Each round's say, shared among its splits by gain. They sum to 1, or are all 0."""
    totals = np.zeros(len(model.schema.kinds))
    for learner in model.ensemble.learners:
        gain = sum(node.gain for node in learner.nodes)
        say = model.traits.say(learner.weight, gain)
        for node in learner.nodes:
            if node.split is not None and gain > 0:
                totals[node.split.feature] += say * node.gain / gain
    return totals / (totals.sum() or 1.0)
