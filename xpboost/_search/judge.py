"""Judging cuts: their gains, whether they are allowed, and which can still win their node.

Totals here are (channels, sides, a, b). They arrive with one side. If the data has gaps, the judge
adds a second, in which a feature's gaps go left. Each cut's node and feature are given by arrays
that broadcast to (a, b). `nodes` varies along one of these axes, and is None if there is only one.
"""

from dataclasses import dataclass

from .._backends import Array, Backend
from .criteria import TIE, AnySplit, Criterion, Measures
from .mask import Mask
from .request import Request

_LAST = 2.0**53  # after every key


@dataclass(slots=True)
class Candidates:
    """Scored cuts."""

    gains: Array  # (cuts,)
    keys: Array  # (cuts,)
    left: Array  # (channels, cuts)
    nodes: Array | None  # (cuts,)


@dataclass(frozen=True)
class Terms:
    """What the judges of one fit share. Feature `n_features` stands for "no numeric feature"."""

    backend: Backend
    n_features: int
    least_leaf: int
    directions: Array | None  # (features + 1,)


class Judge:
    """The judge of one request. It keeps each node's *bar*: what a cut must gain to still win."""

    def __init__(
        self, terms: Terms, request: Request, overall: Array, gaps: Array | None, any_split: bool
    ) -> None:
        """`overall` is (channels, nodes), and `gaps` (channels, 2, features + 1, nodes)."""
        self.terms, self.request, self.overall = terms, request, overall
        self.backend, self.xp = terms.backend, terms.backend.xp
        self.n_nodes: int = overall.shape[1]
        self.floor = request.floor[0] if self.n_nodes == 1 else request.floor
        self.bar = self.floor - 0.5 * TIE  # with some slack for rounding
        self._gaps = None if gaps is None else self.xp.reshape(gaps, (gaps.shape[0], 2, -1))
        self._kind = AnySplit if any_split else request.criterion
        self._masked = request.counts is not None or request.means is not None
        self.uses_features = any_split or gaps is not None or terms.directions is not None
        """Whether the methods need the features of their cuts."""
        self._only: Criterion | None = None
        self._only = self.criterion(None) if self.n_nodes == 1 else None

    def of_nodes(self, array: Array, nodes: Array | None) -> Array:
        """A (lines, nodes) array as (lines, 1, a, b)."""
        if nodes is None:
            return array[:, None, None, :]
        return self.backend.gather(array, nodes[None, ...], 1)

    def criterion(self, nodes: Array | None) -> Criterion:
        """The criterion of some nodes."""
        if self._only is not None:
            return self._only
        overall, scale = self.weights_in(self.overall), self.request.scale
        return self._kind(self.xp, self.of_nodes(overall, nodes), self.of_nodes(scale, nodes))

    def weights_in(self, totals: Array) -> Array:
        """Totals without their counting channel."""
        return totals if self.request.counts is None else totals[:-1, ...]

    def bar_of(self, nodes: Array | None) -> Array:
        return self.bar if nodes is None else self.backend.gather(self.bar, nodes)

    def gaps_of(self, nodes: Array | None, features: Array) -> Array | None:
        """What each side adds to the totals on the left."""
        if self._gaps is None:
            return None
        cells = features if nodes is None else features * self.n_nodes + nodes
        return self.backend.gather(self._gaps, cells, 2)

    def survey(
        self, before: Array | None, after: Array, nodes: Array | None, features: Array
    ) -> tuple[Array, Array]:
        """The (a, b) gains at the edges `after`, and bounds on the cuts from `before` to there.

        An edge that is not allowed has no gain. `before` is None if there is no cut in between.
        """
        if (gaps := self.gaps_of(nodes, features)) is not None:
            before, after = None if before is None else before + gaps, after + gaps
        criterion = self.criterion(nodes)
        first = None if before is None else criterion.measure(self.weights_in(before))
        last = criterion.measure(self.weights_in(after))
        return self._survey(criterion, first, last, before, after, nodes, features)

    def survey_row(
        self, edges: Array, axis: int, nodes: Array | None, features: Array
    ) -> tuple[Array, Array]:
        """`survey` from each edge to the next along axis -1 or -2, measuring each only once."""
        rest = (slice(None),) * (-1 - axis)
        early, late = (..., slice(-1), *rest), (..., slice(1, None), *rest)
        if self._gaps is not None:  # an edge between two features has other gaps on each side
            return self.survey(edges[early], edges[late], nodes, features)
        criterion = self.criterion(nodes)
        measures = criterion.measure(self.weights_in(edges))
        first, last = [each[early] for each in measures], [each[late] for each in measures]
        return self._survey(criterion, first, last, edges[early], edges[late], nodes, features)

    def _survey(
        self,
        criterion: Criterion,
        first: Measures | None,
        last: Measures,
        before: Array | None,
        after: Array,
        nodes: Array | None,
        features: Array,
    ) -> tuple[Array, Array]:
        xp = self.xp
        if first is None:
            gains = bounds = criterion.gain(last)
        else:
            gains, bounds = criterion.survey(first, last)
        if self._masked:
            allowed, possible = self._mask(nodes, features).survey(before, after)
            gains = gains * xp.astype(allowed, xp.float64)
            bounds = gains if before is None else bounds * xp.astype(possible, xp.float64)
        if self._gaps is None:
            gains, bounds = gains[0, ...], bounds[0, ...]
        else:
            gains, bounds = (xp.maximum(both[0, ...], both[1, ...]) for both in (gains, bounds))
        return self._ranked(gains, features), self._ranked(bounds, features)

    def score(
        self,
        left: Array,
        keys: Array,
        nodes: Array | None,
        features: Array,
        legal: Array | None,
        thresholds: bool,
    ) -> Candidates:
        """The cuts with these totals and (sides, a, b) keys, less some that cannot win.

        `nodes` is (1, b) here. Only `thresholds` have a direction to keep.
        """
        backend, xp = self.backend, self.xp
        criterion = self.criterion(nodes)
        gains = self._ranked(criterion.gain(criterion.measure(self.weights_in(left))), features)
        if self._masked:
            allowed = self._mask(nodes, features if thresholds else None).allows(left)
            legal = allowed if legal is None else allowed & legal
        gains = gains if legal is None or legal is True else xp.where(legal, gains, -1.0)

        shape, kept = gains.shape, None
        if shape[1] * shape[2] > backend.call_cells:
            self.raise_bar(xp.max(gains, axis=0), nodes)
            kept = backend.thin(xp.reshape(gains >= self.bar_of(nodes), (-1,)))

        def listed(array: Array) -> Array:
            flat = xp.reshape(
                array if array.shape == shape else xp.broadcast_to(array, shape), (-1,)
            )
            return flat if kept is None else backend.gather(flat, kept)

        left = xp.reshape(left, (left.shape[0], -1))
        left = left if kept is None else backend.gather(left, kept, 1)
        if nodes is not None:
            places = backend.arange(left.shape[1]) if kept is None else kept
            nodes = backend.gather(nodes[0, :], places % shape[2])
        return Candidates(listed(gains), listed(keys), left, nodes)

    def winners(self, parts: list[Candidates]) -> tuple[Array, Array, Array, Array]:
        """Each node's best gain, or -1; and the gain, key and totals of the first tie with it."""
        backend, xp, gather, floor = self.backend, self.xp, self.backend.gather, self.floor
        parts = [part for part in parts if part.gains.shape[0]]
        if not parts:
            nothing = backend.full(self.n_nodes, -1.0)
            return nothing, nothing, backend.full(self.n_nodes, 0, xp.int64), self.overall
        gains, keys = backend.join([p.gains for p in parts]), backend.join([p.keys for p in parts])
        if self.n_nodes == 1:
            best = xp.max(gains)
            ties = gains >= xp.maximum(best - TIE, floor)
            best, winners = best[None], xp.argmin(xp.where(ties, keys, 2**62), keepdims=True)
        else:
            nodes = backend.join([part.nodes for part in parts])
            best = backend.scatter_max(nodes, gains, self.n_nodes)
            ties = gains >= gather(xp.maximum(best - TIE, floor), nodes)
            earliness = xp.where(ties, -xp.astype(keys, xp.float64), -_LAST)
            first = earliness == gather(backend.scatter_max(nodes, earliness, self.n_nodes), nodes)
            places = xp.where(first, xp.astype(backend.arange(keys.shape[0]), xp.float64), 0.0)
            winners = xp.maximum(backend.scatter_max(nodes, places, self.n_nodes), 0.0)
            winners = xp.astype(winners, xp.int64)
        left = gather(backend.join([part.left for part in parts], axis=1), winners, 1)
        return (
            xp.where(best >= floor, best, -1.0),
            gather(gains, winners),
            gather(keys, winners),
            left,
        )

    def _ranked(self, gains: Array, features: Array) -> Array:
        """Under `AnySplit` every cut ties, so nothing could be dropped. Favour early features."""
        if self._kind is not AnySplit:
            return gains
        return gains * self.xp.astype(self.terms.n_features - features, self.xp.float64)

    def raise_bar(self, gains: Array, nodes: Array | None, legal: Array | None = None) -> None:
        """Take note of the (a, b) gains of some edges, where they are `legal` cuts."""
        xp = self.xp
        gains = gains if legal is None else gains * xp.astype(legal, xp.float64)
        if nodes is None:
            reached = xp.max(gains)
        else:
            gains = xp.max(gains, axis=0 if nodes.shape[0] == 1 else 1)
            reached = self.backend.scatter_max(xp.reshape(nodes, (-1,)), gains, self.n_nodes)
        self.bar = xp.maximum(self.bar, reached - 1.5 * TIE)

    def _mask(self, nodes: Array | None, features: Array | None) -> Mask:
        terms, request = self.terms, self.request
        directions = means = None
        if request.means is not None and (features is not None or request.limited):
            means = self.of_nodes(request.means, nodes)
            if features is not None:
                directions = self.backend.gather(terms.directions, features)
        return Mask(
            self.xp,
            request.criterion,
            self.of_nodes(self.overall, nodes),
            self.of_nodes(request.scale, nodes),
            0 if request.counts is None else terms.least_leaf,
            directions,
            means,
            request.limited,
        )
