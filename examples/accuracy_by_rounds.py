"""Breast-cancer accuracy against the number of learners, from one fit."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from xpboost import AdaBoostClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=1)

model = AdaBoostClassifier(n_estimators=99, criterion="gini").fit(X_train, y_train)
accuracies = list(model.staged_score(X_test, y_test))
print("learners  test accuracy")
for count in (1, 5, 10, 20, 30, 50, 75, 99):
    print(f"{count:8}  {accuracies[count - 1]:.4f}")
