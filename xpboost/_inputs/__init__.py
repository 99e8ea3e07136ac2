"""From what users pass to tables of floats, class numbers and weights."""
