"""Which images are not independent: copies of one photo, and neighbouring frames.

Folds keep such a group together, and intervals resample it as one.
"""

from ctxdet.data.groups.grouping import image_groups

__all__ = ["image_groups"]
