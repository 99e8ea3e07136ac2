import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from xpboost import AdaBoostClassifier, AdaBoostRegressor, LSBoostRegressor

from .problems import problem

pd, plt, plot = map(pytest.importorskip, ["pandas", "matplotlib.pyplot", "xpboost.plot"])


@pytest.fixture
def ax():
    figure, axes = plt.subplots()
    yield axes
    figure.savefig(io.BytesIO())
    plt.close("all")


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_rounds_and_importances(on, ax, kind):
    X, y = map(on, problem(0))
    model = kind(6).fit(X, y)
    assert plot.rounds(model, X, y, label="_train", ax=ax) is ax
    plot.rounds(model, X, y, metric="accuracy", ax=ax)
    scores = np.array(list(model.staged_score(X, y)))
    assert_allclose([line.get_ydata() for line in ax.lines], [1 - scores, scores])
    assert [text.get_text().strip() for text in ax.get_legend().texts] == ["_train"]
    assert plot.importances(model).patches[-1].get_width() == model.feature_importances_.max()


@pytest.mark.parametrize("classes", [2, 3])
def test_shape_functions_show_the_users_text_as_text(ax, classes):
    X, y = problem(0, 600, "gaps", classes)
    formula = r"$\nonsense{$"
    bands = np.where(y + np.nan_to_num(X[:, 1]) > 1, formula, "_low")
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) + 200 * y, "D")
    frame = pd.DataFrame({formula: X[:, 0], "band": bands, "day": days})
    model = AdaBoostClassifier(60).fit(frame, np.array(["$", formula, "_c"])[y])
    plot.shape_function(model, formula, ax=ax)
    assert_allclose(
        ax.patches[0].get_data().values,
        model.shape_functions()[formula].values.reshape(-1, 1 if classes == 2 else 3)[:, 0],
    )
    axes = plot.shape_functions(model)
    assert len(axes) == len(plot.shape_functions(model, frame.columns)) == 3
    axes[0].figure.savefig(io.BytesIO())
    plot.importances(model).figure.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="No stump splits on 'height'"):
        plot.shape_function(model, "height")


def test_the_margin_curve_counts_tied_rows(ax):
    X, y = problem(0)
    model = AdaBoostClassifier(3).fit(X, y)
    steps, shares = plot.margins(model, X, y, ax=ax).lines[0].get_data()
    assert (shares[steps < 0][-1], shares[-1]) == (pytest.approx(1 - model.score(X, y)), 1)


def test_margins_and_boundary(on, ax):
    X, y = problem(0)
    model = AdaBoostClassifier(9).fit(X[:, :2], y)
    assert (
        plot.margins(model, on(X[:, :2]), on(y)).lines[0].get_xdata().max()
        == model.margins(X[:, :2], y).max()
    )
    plot.boundary(model, on(X[:, :2]), on(y), rounds=3, ax=ax)
    weights = model.truncate(3).boosting_weights(X[:, :2], y)
    assert np.corrcoef(ax.collections[1].get_sizes(), weights[y == 1])[0, 1] == pytest.approx(1)
    assert set(np.unique(ax.images[0].get_array())) == {0, 1}
    with pytest.raises(ValueError, match="two numeric features"):
        plot.boundary(AdaBoostClassifier(2).fit(X, y), X, y)


def words(artists):
    return [artist.get_text() for artist in artists]


@pytest.fixture(scope="module")
def customers():
    X, y = problem(0, 600, "gaps")
    plan = np.where(y + np.nan_to_num(X[:, 1]) > 1, r"$\gold{$", "basic")
    frame = pd.DataFrame({"size": X[:, 0], "plan": plan, "years": np.arange(600) % 5 + y})
    return frame, y, AdaBoostClassifier(40, algorithm="gentle").fit(frame, y)


def test_shape_functions_show_their_shares(ax, customers):
    X, _, model = customers
    years, plan = plot.shape_functions(model, ["years", "plan"])
    heights = years.patches[-1].get_data().values
    assert_allclose(heights / heights.sum(), model.shape_functions()["years"].shares)
    assert f"{(X.years == 0).mean():.0%}" in words(years.texts)
    assert f"basic · {(X.plan == 'basic').mean():.0%}" in words(plan.get_yticklabels())
    gaps = f"if missing ({X['size'].isna().mean():.0%})"
    assert plot.shape_function(model, "size", ax=ax).get_xlabel().endswith(gaps)


@pytest.mark.parametrize(
    "form",
    [
        lambda row: row,
        lambda row: row.iloc[0],
        lambda row: row.iloc[0].to_dict(),
        lambda row: pytest.importorskip("polars").from_pandas(row),
    ],
    ids=["frame", "series", "dict", "polars"],
)
def test_a_waterfall_runs_from_the_bias_to_the_score(ax, customers, form):
    X, _, model = customers
    row = X[:1].assign(size=np.nan, plan=r"$\gold{$", years=3)
    assert plot.contributions(model, form(row), ax=ax) is ax
    *parts, bias = model.contributions(row)[0]
    names = ["size is missing", r"plan = \$\gold{\$", "years = 3"]
    widths = [bar.get_width() for bar in ax.patches]
    drawn = dict(zip(words(ax.get_yticklabels())[1:-1], widths, strict=True))
    assert drawn == pytest.approx(dict(zip(names, parts, strict=True)))
    assert_allclose([bar.get_x() for bar in ax.patches], np.cumsum([bias, *widths[:-1]]))
    assert_allclose(ax.lines[0].get_xdata(), [bias, model.decision_function(row)[0]])


def test_a_series_keeps_the_kinds_of_its_columns(ax):
    numbers = np.arange(300)
    X = pd.DataFrame({"band": pd.cut(numbers % 4, [-1, 1, 3]), "flag": numbers % 3 == 0})
    X["day"] = pd.date_range("2020", periods=300, tz="UTC")
    model = AdaBoostClassifier(20).fit(X, (numbers % 4 > 1) * 1 + X.flag + (numbers > 150) > 1)
    names = words(plot.contributions(model, X.iloc[2], ax=ax).get_yticklabels())
    assert set(names[1:-1]) == {"band = (1, 3]", "flag = 0", "day = 2020-01-03"}


def test_a_waterfall_of_one_class_among_many(on, ax):
    X, y = problem(0, classes=3)
    model = AdaBoostClassifier(9, algorithm="samme", max_depth=2).fit(X, y)
    scores = model.decision_function(X[:1])[0]
    for row, label in [(on(X[0]), None), (list(X[0]), 0), (sparse.csr_array(X[:1]), 1)]:
        ax.clear()
        plot.contributions(model, row, top=1, label=label, ax=ax)
        expected = scores.max() if label is None else scores[label]
        assert ax.lines[0].get_xdata()[1] == pytest.approx(expected)
        assert words(ax.get_yticklabels())[2].endswith("other features")
    with pytest.raises(ValueError, match="one of the classes"):
        plot.contributions(model, X[0], label="a")


def test_a_waterfall_names_what_is_wrong_with_a_row(ax, customers):
    X, y, model = customers
    plot.contributions(model, X[:1].assign(plan="new"), ax=ax)
    assert "plan = new (counts as missing)" in words(ax.get_yticklabels())
    with pytest.raises(ValueError, match="one row, but row has 600"):
        plot.contributions(model, X)
    with pytest.raises(ValueError, match="same order"):
        plot.contributions(model, X.iloc[0, ::-1])
    with pytest.raises(TypeError, match="median"):
        plot.contributions(AdaBoostRegressor(2).fit(X, y), X[:1])


def test_a_stump_is_drawn_with_its_sides(ax):
    X = pd.DataFrame({"$a$": [1.0, 2, 3, np.nan]})
    model = AdaBoostClassifier().fit(X, ["no", "yes", "yes", "yes"])
    assert plot.learner(model, 0, ax=ax) is ax
    assert words(ax.texts) == [
        "yes",
        "no, or missing",
        "'no'\n25% of rows",
        "'yes'\n75% of rows",
        "\\$a\\$ <= 1.5\n100% of rows",
    ]
    with pytest.raises(ValueError, match="among the 1 rounds"):
        plot.learner(model, 1)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_a_deep_tree_is_cut_off_but_every_leaf_is_counted(ax, kind):
    model = kind(2, max_depth=7).fit(*problem(0, classes=3))
    boxes = words(plot.learner(model, -1, max_depth=2, ax=ax).texts)
    hidden = [int(box.split()[1]) for box in boxes if box.startswith("…")]
    shown = [box for box in boxes if box.endswith("rows") and "<=" not in box]
    assert len(shown) <= 4
    assert sum(hidden) + len(shown) - len(hidden) == model.estimators_[-1].n_leaves


def test_a_summed_regressor_has_every_plot_of_a_sum(ax):
    X, y = problem(0, classes=0)
    model = LSBoostRegressor(20, max_depth=1).fit(X, y)
    plot.shape_function(model, 0, ax=ax)
    assert_allclose(ax.patches[0].get_data().values, model.shape_functions()["x0"].values)
    assert plot.rounds(model, X, y).get_ylabel() == "1 - R²"
    for drawn in (plot.contributions(model, X[0]), plot.learner(model, 1)):
        assert any("x0" in text.get_text() for text in [*drawn.texts, *drawn.get_yticklabels()])
