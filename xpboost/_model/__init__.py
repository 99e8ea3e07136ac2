"""The fitted model: plain host arrays, and all that is computed from them."""
