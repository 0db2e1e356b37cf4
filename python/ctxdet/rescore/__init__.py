"""Rescoring any detector's boxes by their context (Zheng, Gong and Xiang, 2009)."""

from ctxdet.rescore.rescorer import Rescorer

__all__ = ["Rescorer"]
