"""An ensemble's summed scores as SQL expressions.

They read numbers that are doubles or NULL. The values lie on the ensemble's grid, so the sums have
the same bits as the model's, in whatever order a database adds them.
"""

from collections import defaultdict
from collections.abc import Mapping

from .._backends import HostArray
from .._model.ensemble import Learner, Split
from .._model.model import Model
from .._model.schema import Category, Schema
from .._model.steps import Step, merge_stumps
from .syntax import above, among, at_most, case, chain, literal

_BRANCH = "\n      "


def summed_scores(model: Model, columns: Mapping[int, str]) -> list[str]:
    """An expression for each output, given that of each feature's column."""
    ensemble, schema = model.ensemble, model.schema
    if ensemble.only_stumps:
        base, steps = merge_stumps(ensemble)
        terms = [_step_cases(step, schema, columns[step.feature]) for step in steps]
    else:
        base = ensemble.on_grid(ensemble.base)
        terms = [
            _tree_cases(learner, ensemble.on_grid(learner.values), schema, columns)
            for learner in ensemble.learners
        ]
    by_output = zip(map(literal, base.tolist()), *terms, strict=True)
    return [chain(own, "\n    + ") for own in by_output]


def _step_cases(step: Step, schema: Schema, column: str) -> list[str]:
    """For each output, one CASE for all the stumps on a feature. Its ELSE is for missing values."""
    cases = []
    for *values, missing in step.values.T.tolist():
        if step.thresholds is None:
            labels: dict[float, list[Category]] = defaultdict(list)
            for label, code in schema.codes[step.feature].items():
                labels[values[code]].append(label)
            branches = [(among(column, own), value) for value, own in labels.items()]
        else:
            # The last step reaches to infinity, which may be a threshold already.
            ends = dict.fromkeys([*step.thresholds.tolist(), float("inf")])
            branches = [(at_most(column, end), values[i]) for i, end in enumerate(ends)]
        results = [(condition, literal(value)) for condition, value in branches]
        cases.append(case(results, literal(missing), _BRANCH))
    return cases


def _tree_cases(
    learner: Learner, values: HostArray, schema: Schema, columns: Mapping[int, str]
) -> list[str]:
    """For each output, a CASE that finds the value of a row's leaf.

    A split's smaller subtree is nested in a THEN, and its larger one continues the same CASE. So
    the nesting grows only with the logarithm of the leaves: SQLite cannot parse 20 levels.
    """
    nodes = learner.nodes
    sizes, branches = [1] * len(nodes), {}
    for number, node in reversed(list(enumerate(nodes))):
        if node.split is not None:
            smaller, larger = sorted((node.left, node.left + 1), key=sizes.__getitem__)
            column = columns[node.split.feature]
            condition = _goes(node.split, smaller == node.left, schema, column)
            sizes[number] = sizes[smaller] + sizes[larger]
            branches[number] = condition, smaller, larger
    leaves = [number for number in range(len(nodes)) if number not in branches]

    def subtree(number: int, of_leaf: dict[int, float]) -> str:
        whens = []
        while number in branches:
            condition, smaller, number = branches[number]
            whens.append((condition, subtree(smaller, of_leaf)))
        return case(whens, literal(of_leaf[number]))

    return [subtree(0, dict(zip(leaves, own, strict=True))) for own in values.T.tolist()]


def _goes(split: Split, left: bool, schema: Schema, column: str) -> str:
    """The condition for going left, or right."""
    takes_missing = split.missing_left == left
    if split.categories is None:
        test = (at_most if left else above)(column, split.threshold)
    else:
        # Unseen categories count as missing, so only the other side can be listed.
        codes, marked = schema.codes[split.feature], split.categories != split.missing_left
        test = among(column, [label for label, code in codes.items() if marked[code]])
        test = f"NOT ({test})" if takes_missing else test
    return f"{test} OR {column} IS NULL" if takes_missing else test
