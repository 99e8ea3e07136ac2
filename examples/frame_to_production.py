"""A data frame with text and gaps, through early stopping, explanation, saving and ONNX.

Needs pandas, onnxruntime and the onnx extra. The customers are simulated.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import xpboost
import xpboost.onnx

rng, rows = np.random.default_rng(0), 8000
X = pd.DataFrame(
    {
        "plan": rng.choice(["basic", "family", "student", "pro"], rows),
        "months": rng.integers(1, 72, rows),
        "bill": rng.lognormal(3.5, 0.5, rows).round(2),
    }
)
risk = X.plan.isin(["basic", "student"]) * 2 - np.log(X.months) * 1.5 + X.bill / 20
y = np.where(rng.logistic(size=rows) < risk + 1, "leaves", "stays")
X = X.mask(rng.random(X.shape) < 0.05)
X_train, y_train, X_test, y_test = X[:6000], y[:6000], X[6000:], y[6000:]

model = xpboost.AdaBoostClassifier(1000, algorithm="gentle", early_stopping=True, random_state=0)
model.fit(X_train, y_train)
print(f"Kept {model.n_estimators_} of {len(model.history_['validation'])} rounds.")
print(f"Test accuracy: {model.score(X_test, y_test):.3f}\n")

plan = model.shape_functions()["plan"]
print("What each plan adds to the score for 'stays':")
print(pd.Series(plan.values, plan.categories).round(2).to_string(), "\n")
print("Why three customers get their scores:")
parts = pd.DataFrame(model.contributions(X_test[:3]), columns=[*X.columns, "bias"])
print(parts.assign(prediction=model.predict(X_test[:3])).round(2), "\n")

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "churn.json")
    loaded = xpboost.load(Path(folder) / "churn.json")
same = (loaded.decision_function(X_test) == model.decision_function(X_test)).all()
print(f"The loaded model gives the same scores: {same}")

session = onnxruntime.InferenceSession(xpboost.onnx.to_onnx(loaded).SerializeToString())
labels, probabilities = session.run(None, xpboost.onnx.to_inputs(loaded, X_test))
print(f"ONNX gives the same labels: {(labels == model.predict(X_test)).all()}")
