"""From a table of customers to a churn scorecard, its plots, and its SQL run in SQLite.

`python examples/scorecard.py [folder]` writes scorecard.png, customer.png and scorecard.sql. It
needs pandas and the plot extra. The customers are simulated.
"""

import contextlib
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from xpboost import AdaBoostClassifier, plot
from xpboost.sql import to_sql

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")

rng, rows = np.random.default_rng(0), 7000
contract = rng.choice(["Month-to-month", "One year", "Two year"], rows, p=[0.55, 0.2, 0.25])
payment = rng.choice(["Bank transfer", "Credit card", "Electronic check", "Mailed check"], rows)
tenure, monthly = rng.integers(0, 73, rows), rng.uniform(18, 120, rows).round(2)
risk = 1.5 * (contract == "Month-to-month") - (contract == "Two year") - 0.8 * np.log1p(tenure)
risk += monthly / 50 + 0.5 * (payment == "Electronic check") - 0.8
customers = pd.DataFrame(
    {
        "customer_id": [f"C-{number:05}" for number in range(rows)],
        "contract": contract,
        "payment": payment,
        "tenure": tenure,
        "monthly_charges": monthly,
        # New customers have had no bill. Their blank cells make read_csv give the column as text.
        "total_charges": [f"{total:.2f}" if total else " " for total in tenure * monthly],
        "churn": np.where(rng.logistic(size=rows) < risk, "Yes", "No"),
    }
)
X, y = customers.drop(columns=["customer_id", "churn"]), customers["churn"]
X_train, y_train, X_test, y_test = X[:5000], y[:5000], X[5000:], y[5000:]

model = AdaBoostClassifier(
    n_estimators=150,
    algorithm="gentle",
    learning_rate=0.2,
    monotonic_cst={"tenure": -1, "monthly_charges": 1},  # loyalty never raises the risk
    min_samples_leaf=100,
)
model.fit(X_train, y_train)
print(f"Test accuracy: {model.score(X_test, y_test):.3f}\n")

# A model of stumps is a scorecard: a customer's score is the bias plus one line for each feature.
for name in ("contract", "tenure"):
    shape = model.shape_functions()[name]
    lines = shape.categories or pd.IntervalIndex.from_breaks([-np.inf, *shape.thresholds, np.inf])
    card = pd.DataFrame({"points": shape.values, "share of customers": shape.shares}, lines)
    print(card.rename_axis(name).round(2), "\n")

plot.shape_functions(model)[0].figure.savefig(folder / "scorecard.png")
riskiest = model.decision_function(X_test).argmax()
plot.contributions(model, X_test.iloc[riskiest]).figure.savefig(folder / "customer.png")

query = to_sql(model, "customers", keep="customer_id")
(folder / "scorecard.sql").write_text(query, encoding="utf-8")
with contextlib.closing(sqlite3.connect(":memory:")) as database:
    customers.to_sql("customers", database, index=False)
    scored = pd.read_sql(f"{query} ORDER BY customer_id", database, index_col="customer_id")
print(scored.nlargest(3, "score").round(3), "\n")
same = np.allclose(scored["score"], model.decision_function(X), rtol=0, atol=1e-9)
print(f"SQLite gives the same scores: {same}")
