"""The largest problems that xpboost takes."""

MOST_ROWS = 2**31 - 1  # the index numbers rows with int32
MOST_CLASSES = 1000
MOST_WEIGHTS = 2**31  # rows times classes under AdaBoost.MH: 16 GB of weights
MOST_CATEGORIES = 2**24  # per column: a code must be exact as a float32
MOST_DEPTH = 32
MOST_LEARNING_RATE = 1e6
MOST_OBSERVATIONS = 2.0**40
