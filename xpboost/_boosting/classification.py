"""The booster of every classifier: a rule applied to class weights."""

import math
from collections.abc import Iterator

from .._backends import Array, Backend, HostArray, host
from .._inputs.dataset import Dataset
from .._model.ensemble import Ensemble, Learner
from .._model.model import Model, StopReason
from .._model.votes import own_outputs
from .._search.criteria import TIE
from .._search.totals import Ledger, Sample
from .._search.tree import GrownTree
from .bootstrap import Sampling, draws
from .loop import Weighed
from .rules import RULES, Rule
from .weights import ClassWeights

# The error of a learner whose wrong rows all have weights that round to zero.
_LEAST_ERROR = 2.0**-49


def class_channels(backend: Backend, labels: Array, rule: Rule) -> Array:
    """The channel of each weight: the row's class, or under AdaBoost.MH one per class."""
    xp = backend.xp
    dtype = xp.int8 if rule.n_channels < 128 else xp.int16
    if rule.n_channels == rule.n_classes:
        return xp.astype(labels, dtype)
    own = xp.astype(own_outputs(backend, labels, rule.outputs), dtype)
    return own * rule.outputs + xp.astype(backend.arange(rule.outputs), dtype)


def next_weights(model: Model, data: Dataset, scores: Array) -> Array:
    """The (rows,) weights that one more round would give some rows, which have these scores."""
    assert model.classes is not None
    xp, rule = data.backend.xp, RULES[model.algorithm](max(len(model.classes), 2), 1.0, 1.0)
    exponents = rule.log_weights(xp, scores, own_outputs(data.backend, data.targets, rule.outputs))
    weights = xp.sum(xp.exp(exponents - xp.max(exponents)), axis=1)
    weights = weights if data.start is None else weights * data.start
    return weights / xp.sum(weights)


class ClassBooster:
    """Weighs learners and rows by one rule."""

    def __init__(
        self,
        ledger: Ledger,
        rule: Rule,
        start: Array | None,
        sampling: Sampling,
        base: HostArray | None = None,
    ) -> None:
        """`base` is that of a model to continue."""
        self.rule, self.sampling = rule, sampling
        self.weights = ClassWeights(ledger, start)
        self.base = host.zeros(rule.outputs)
        if rule.starts_from_prior:
            shares = self.weights.overall() * self.weights.scale
            odds = shares[rule.outputs :] / shares[: rule.outputs]
            self.base = 0.5 * host.log(odds) if base is None else base
            self.weights.tilt(rule.exponents(self.base[None, :])[0])

    def samples(self, number: int) -> Iterator[Sample]:
        """The weighted rows, or bootstrap draws from them."""
        if self.sampling.seed is None:
            yield self.weights.sample(self.sampling.counts)
            return
        ledger, xp = self.weights.ledger, self.weights.backend.xp
        masses, parts = self.weights.shares(), None
        if masses.ndim == 2:
            parts, masses = masses, xp.sum(masses, axis=1)
            parts /= xp.maximum(masses, 1.0)[:, None]

        for draw in draws(ledger.backend, masses, self.sampling, number):
            weights = draw.masses if parts is None else xp.round(draw.masses[:, None] * parts)
            yield draw.sample(ledger, self.sampling, weights)

    def weigh(self, tree: GrownTree, sample: Sample, earlier: list[Learner]) -> Weighed | None:
        """The leaves vote by the sample; the error is that on all the rows."""
        rule = self.rule
        assert tree.totals is not None
        totals = tree.totals[:, : rule.n_channels]
        fitted = shares = _shares(totals, sample.scale)
        if sample.drawn is not None:
            totals = self.weights.leaf_totals(tree)
            shares = _shares(totals, self.weights.scale)
        votes = rule.votes(fitted)
        error = math.fsum(shares[rule.exponents(votes) > 0].tolist())
        if error >= rule.chance - TIE:
            return None

        if error == 0 and self._is_perfect(tree, votes):
            outvoting = Ensemble(earlier, self.base).reach + 1
            weight = max(outvoting * min(rule.outputs, 2), rule.learning_rate * 17.0)
            return Weighed(Learner(tree.nodes, votes * weight, weight, 0.0), totals)
        error = error or _LEAST_ERROR
        return Weighed(Learner(tree.nodes, *rule.weigh(votes, fitted, error), error), totals)

    def recall(self, tree: GrownTree, learner: Learner) -> Weighed:
        """The outcome of a learner is the totals of its leaves."""
        return Weighed(learner, self.weights.leaf_totals(tree))

    def reweight(self, tree: GrownTree, weighed: Weighed) -> StopReason | None:
        """Multiply each weight by exp(-y times its leaf's value)."""
        learner, totals = weighed
        if learner.error == 0 and self._is_perfect(tree, learner.values):
            return "perfect_learner"
        self.weights.multiply(tree, totals, self.rule.exponents(learner.values))
        return None

    def _is_perfect(self, tree: GrownTree, votes: HostArray) -> bool:
        """Whether no row is wrong, not even one whose weight rounds to zero."""
        counts = self.weights.leaf_totals(tree, count=True)
        return not host.any(counts[self.rule.exponents(votes) > 0])


def _shares(totals: HostArray, scale: HostArray) -> HostArray:
    shares = totals * scale
    return shares / math.fsum(shares.ravel().tolist())
