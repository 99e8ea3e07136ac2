"""The scikit-learn estimators: parameters and protocol, with no array arithmetic."""
