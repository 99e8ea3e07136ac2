"""Boost stumps on the breast-cancer data, and read the first five."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from xpboost import AdaBoostClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=5)

model = AdaBoostClassifier(n_estimators=50).fit(X_train, y_train)
for stump in model.estimators_[:5]:
    print(stump)
print(f"Test accuracy: {model.score(X_test, y_test):.4f}")
