"""Dask: the same loop and search, with the features divided among workers."""
