import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from xpboost import AdaBoostClassifier, AdaBoostRegressor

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
