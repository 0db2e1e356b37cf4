"""The dense head: a small detector on frozen feature maps. Using one needs torch."""

from ctxdet.learn.dense.head import DenseHead, Opinion
from ctxdet.learn.dense.lessons import Lesson, Lessons, affordable

__all__ = ["DenseHead", "Lesson", "Lessons", "Opinion", "affordable"]
