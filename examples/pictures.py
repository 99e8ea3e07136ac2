"""Draw the pictures of the docs into a folder: `python examples/pictures.py docs/images`.

Needs pandas and the plot extra.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.model_selection import train_test_split

from xpboost import AdaBoostClassifier, plot

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")

X, y = make_moons(200, noise=0.2, random_state=0)
model = AdaBoostClassifier(60).fit(X, y)
figure, axes = plt.subplots(1, 4, figsize=(12, 3), sharey=True, layout="constrained")
for ax, rounds in zip(axes, (1, 3, 10, 60), strict=True):
    plot.boundary(model, X, y, rounds=rounds, ax=ax).label_outer()
figure.savefig(folder / "boundary.png", dpi=90)

cancer = load_breast_cancer(as_frame=True)
labels = cancer.target_names[cancer.target]
X_train, X_test, y_train, y_test = train_test_split(cancer.data, labels, random_state=0)
model = AdaBoostClassifier(200, algorithm="gentle", learning_rate=0.2).fit(X_train, y_train)
figure = plt.figure(figsize=(12, 9), layout="constrained")
upper, lower = figure.subfigures(2, height_ratios=[2, 1])
axes, (left, right) = upper.subplots(2, 3), lower.subplots(1, 2, width_ratios=[2, 3])
plot.shape_functions(model, ax=axes[0])
plot.importances(model, top=8, ax=axes[1, 0])
for label, data in {"train": (X_train, y_train), "test": (X_test, y_test)}.items():
    plot.rounds(model, *data, label=label, ax=axes[1, 1])
    plot.margins(model, *data, label=label, ax=axes[1, 2])
plot.contributions(model, X_test.iloc[0], top=5, ax=left)
plot.learner(AdaBoostClassifier(1, max_depth=2).fit(X_train, y_train), 0, ax=right)
figure.savefig(folder / "explanation.png", dpi=90)
