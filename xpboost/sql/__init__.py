"""Export a model as one SELECT in standard SQL."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from .._estimators.base import BaseAdaBoost, wrong_estimator
from .._model.model import Model
from .._model.outputs import divisor
from .._model.votes import logit_scale
from .sums import summed_scores
from .syntax import case, chain, literal, name, number_or_null

__all__ = ["to_sql"]

# Beyond this EXP leaves the range of doubles, which is an error in some databases.
_LARGEST_LOGIT = 700


def to_sql(
    model: BaseAdaBoost,
    table: str | Sequence[str],
    *,
    keep: str | Sequence[str] | Mapping[str, str] = (),
    columns: Mapping[str, str] | None = None,
) -> str:
    """One SELECT that scores every row of a table.

    Parameters
    ----------
    model : a fitted estimator, other than `AdaBoostRegressor`
    table : str, or a sequence such as `("sales", "customers")` for a table in a schema
        A table or view that has the columns which the model splits on. Dates are seconds.
    keep : str, list or dict, optional
        Columns of the table to pass through, such as its key. A dict gives them new names.
    columns : dict, optional
        The table's name for each feature that it names otherwise, as in `{"x0": "age"}`.

    Returns
    -------
    str
        Its result has the kept columns, then `score`: a classifier's `decision_function`, or a
        regressor's `predict`. Two classes add `label`, and the `probability` of `classes_[1]`.
        More classes have a `score_<class>` each, and `label`.
    """
    if not isinstance(model, BaseAdaBoost):
        raise TypeError(wrong_estimator(model))
    fitted = model._fitted()
    if not fitted.traits.is_sum:
        raise TypeError(
            "AdaBoostRegressor cannot be exported: it predicts a weighted median, not a sum."
            " LSBoostRegressor can."
        )
    sums = [f"s.sum_{output}" for output in range(len(fitted.ensemble.base))]
    results = _results(fitted, sums)
    listed = [keep] if isinstance(keep, str) else list(keep)
    kept = [(own, keep[own] if isinstance(keep, Mapping) else own) for own in listed]
    if clashes := _clashes([*(new for _, new in kept), *results]):
        raise ValueError(
            f"The result would have several columns named {clashes[0]!r}. Rename the kept one, as"
            f" in keep={{{clashes[0]!r}: 'another name'}}."
        )

    # Three layers read the table, add up the scores, and derive the results. Every column is
    # qualified, since SQLite would take a bare quoted name that the table lacks for a string.
    features = _feature_columns(fitted, columns or {})
    prefix = "kept_"
    while any(own.lower().startswith(prefix) for own in features.values()):
        prefix += "_"
    inputs = [f"t.{name(own)} AS {prefix}{i}" for i, (own, _) in enumerate(kept)]
    for feature, own in features.items():
        read = f"t.{name(own)}"
        read = read if feature in fitted.schema.codes else number_or_null(read)
        inputs.append(f"{read} AS {name(own)}")

    terms = summed_scores(fitted, {feature: f"x.{name(own)}" for feature, own in features.items()})
    scores = [f"x.{prefix}{i}" for i in range(len(kept))]
    scores += [f"{term} AS sum_{output}" for output, term in enumerate(terms)]
    # A window stops SQLite from working out a sum again at each use, which is 12 times slower.
    scores.append("COUNT(*) OVER () AS n_rows")

    outputs = [f"s.{prefix}{i} AS {name(new)}" for i, (_, new) in enumerate(kept)]
    outputs += [f"{result} AS {name(own)}" for own, result in results.items()]

    source = ".".join(map(name, [table] if isinstance(table, str) else table))
    query = _select(inputs or ["1 AS one"], f"{source} AS t", "    ")
    query = _select(scores, f"(\n{query}\n  ) AS x", "  ")
    return _select(outputs, f"(\n{query}\n) AS s", "")


def _select(items: list[str], source: str, indent: str) -> str:
    listed = ",".join(f"\n{indent}  {item}" for item in items)
    return f"{indent}SELECT{listed}\n{indent}FROM {source}"


def _clashes(names: Iterable[str]) -> list[str]:
    """The names that another equals but for case, which many databases ignore."""
    names = list(names)
    counts = Counter(str(own).lower() for own in names)
    return [own for own in names if counts[str(own).lower()] > 1]


def _feature_columns(model: Model, renamed: Mapping[str, str]) -> dict[int, str]:
    """The table's column for each feature that the model splits on."""
    names = [model.schema.name(feature) for feature in range(len(model.schema.kinds))]
    if unknown := renamed.keys() - set(names):
        raise ValueError(f"columns names features that the model does not have: {list(unknown)}.")
    names = [renamed.get(own, own) for own in names]
    used, clashes = {j: names[j] for j in model.ensemble.features}, set(_clashes(names))
    for own in used.values():
        if not own or own in clashes:
            problem = "differs from another only by case, if at all" if own else "is empty"
            raise ValueError(
                f"The column name {own!r} {problem}. Give the table's name for that feature, as in"
                f" columns={{{own!r}: 'another name'}}."
            )
    return used


def _results(model: Model, sums: list[str]) -> dict[str, str]:
    """The expression for each column of the result, by name, from those of the summed scores."""
    scores = [own if divisor(model) == 1 else f"{own} / {literal(divisor(model))}" for own in sums]
    if model.classes is None:
        return {"score": scores[0]}
    labels = [literal(label) for label in model.classes.tolist()]
    if len(labels) == 1:
        return {"score": scores[0], "label": labels[0]}
    if len(labels) == 2:
        logit = f"{sums[0]} * {literal(model.temperature * logit_scale(model.algorithm, 2))}"
        logistic = f"1 / (1 + EXP(-{logit}))"
        ends = [(f"{logit} < -{_LARGEST_LOGIT}", "0"), (f"{logit} > {_LARGEST_LOGIT}", "1")]
        label = case([(f"{sums[0]} > 0", labels[1])], labels[0])
        return {"score": scores[0], "label": label, "probability": case(ends, logistic)}

    names = [f"score_{label}" for label in model.classes.tolist()]
    names = [f"score_{number}" for number in range(len(names))] if _clashes(names) else names
    # The first class that no later one beats has the highest score, and is the first in a tie.
    wins = [
        (chain([f"{own} >= {later}" for later in sums[number + 1 :]], " AND "), labels[number])
        for number, own in enumerate(sums[:-1])
    ]
    return dict(zip(names, scores, strict=True)) | {"label": case(wins, labels[-1], "\n    ")}
