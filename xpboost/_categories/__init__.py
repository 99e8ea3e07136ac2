"""Columns of categories that the search takes as numbers: ordered ones, and those with many levels.

`recode` turns a fit's data into what the search sees, and its `Recoding` turns the fitted model
back, so that nothing else knows of this.
"""

from .recode import Recoded, recode
from .recoding import Recoding

__all__ = ["Recoded", "Recoding", "recode"]
