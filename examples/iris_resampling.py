"""Versicolor against virginica, with each stump fitted to a bootstrap draw."""

from sklearn.datasets import load_iris

from xpboost import AdaBoostClassifier

iris = load_iris()
X, y = iris.data[iris.target > 0], iris.target_names[iris.target[iris.target > 0]]

model = AdaBoostClassifier(n_estimators=10, resample=True, random_state=0).fit(X, y)
print("round   error   alpha")
for number, learner in enumerate(model.estimators_, 1):
    print(f"{number:5}  {learner.error:.4f}  {learner.alpha:.4f}")
print(f"Training accuracy: {model.score(X, y):.2f}")
