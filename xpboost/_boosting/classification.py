"""The booster of every classifier: a rule applied to class weights."""

import math
from collections.abc import Iterator

from .._backends import Array, Backend, HostArray, host
from .._model.ensemble import Ensemble, Learner
from .._model.model import StopReason
from .._model.votes import own_outputs
from .._search.criteria import TIE
from .._search.totals import Ledger, Sample
from .._search.tree import Tree
from .bootstrap import drawn_sample, draws
from .rules import Rule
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


class ClassBooster:
    """Weighs learners and rows by one rule."""

    def __init__(
        self,
        ledger: Ledger,
        rule: Rule,
        start: Array | None,
        seed: int | None,
        base: HostArray | None = None,
    ) -> None:
        """`seed` is None unless rows are resampled. `base` is that of a model to continue."""
        self.rule, self.seed = rule, seed
        self.weights = ClassWeights(ledger, start)
        self.base = host.zeros(rule.outputs)
        if rule.starts_from_prior:
            shares = ledger.backend.host(self.weights.overall) * self.weights.scale
            odds = shares[rule.outputs :] / shares[: rule.outputs]
            self.base = 0.5 * host.log(odds) if base is None else base
            self.weights.tilt(rule.exponents(self.base[None, :])[0])
        self._weighed: tuple[Tree, HostArray] | None = None

    def samples(self, number: int) -> Iterator[Sample]:
        """The weighted rows, or bootstrap draws from them."""
        if self.seed is None:
            yield self.weights.sample()
            return
        ledger, xp = self.weights.ledger, self.weights.backend.xp
        masses, parts = self.weights.shares(), None
        if masses.ndim == 2:
            parts, masses = masses, xp.sum(masses, axis=1)
            parts /= xp.maximum(masses, 1.0)[:, None]

        def divide(drawn: Array) -> Array:
            return drawn if parts is None else xp.round(drawn[:, None] * parts)

        for counts in draws(ledger.backend, masses, self.seed, number):
            yield drawn_sample(ledger, counts, divide)

    def weigh(self, tree: Tree, sample: Sample, earlier: list[Learner]) -> Learner | None:
        """The leaves vote by the sample; the error is that on all the rows."""
        rule = self.rule
        totals = host.asarray([leaf.overall for leaf in tree.leaves])
        fitted = shares = _shares(totals, sample.scale)
        if sample.drawn is not None:
            totals = self.weights.leaf_totals(tree)
            shares = _shares(totals, self.weights.scale)
        votes = rule.votes(fitted)
        error = math.fsum(shares[rule.exponents(votes) > 0].tolist())
        if error >= rule.chance - TIE:
            return None
        self._weighed = tree, totals

        if error == 0 and self._is_perfect(tree, votes):
            outvoting = Ensemble(earlier, self.base).reach + 1
            weight = max(outvoting * min(rule.outputs, 2), rule.learning_rate * 17.0)
            return Learner(tree.nodes, votes * weight, weight, 0.0)
        error = error or _LEAST_ERROR
        return Learner(tree.nodes, *rule.weigh(votes, fitted, error), error)

    def reweight(self, tree: Tree, learner: Learner) -> StopReason | None:
        """Multiply each weight by exp(-y times its leaf's value)."""
        if learner.error == 0 and self._is_perfect(tree, learner.values):
            return "perfect_learner"
        weighed, totals = self._weighed or (None, None)
        if weighed is not tree or totals is None:
            totals = self.weights.leaf_totals(tree)
        self.weights.multiply(tree, totals, self.rule.exponents(learner.values))
        return None

    def _is_perfect(self, tree: Tree, votes: HostArray) -> bool:
        """Whether no row is wrong, not even one whose weight rounds to zero."""
        counts = self.weights.leaf_totals(tree, count=True)
        return not host.any(counts[self.rule.exponents(votes) > 0])


def _shares(totals: HostArray, scale: HostArray) -> HostArray:
    shares = totals * scale
    return shares / math.fsum(shares.ravel().tolist())
