"""The exact search for one learner. It takes weight totals, and knows nothing of rounds."""
