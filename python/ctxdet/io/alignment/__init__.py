"""Which of a dataset's images and classes the rows of a result file mean.

Tools number both in their own ways, and the files seldom say how. So each way is tried against the
dataset's objects, and what the evidence leaves open is refused.
"""

from ctxdet.io.alignment.alignment import Alignment, align
from ctxdet.io.alignment.classes import ClassMap

__all__ = ["Alignment", "ClassMap", "align"]
