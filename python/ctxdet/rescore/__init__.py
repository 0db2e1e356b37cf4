"""The second stage, which scores and moves any proposer's boxes by their context."""

from ctxdet.rescore.rescorer import Rescorer

__all__ = ["Rescorer"]
