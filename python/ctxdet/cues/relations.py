"""Which other classes the box lies in, holds, or stands beside."""

from ctxdet.cues.classes import ByClassCue


class Relations(ByClassCue):
    name = "relations"
    landmarks = 128
