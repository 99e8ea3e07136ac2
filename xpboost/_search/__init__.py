"""The exact search for one learner. It takes weighted rows, and knows nothing of rounds.

Start at grow.py. docs/search.md defines the words: channel, block, position, run, cut and key.
"""
