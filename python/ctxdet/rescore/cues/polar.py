"""What lies in each direction around the box."""

from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def bins(view: View) -> Floats:
    """The paper's descriptor, as (n, bins, dimension). The last bin is the box itself."""
    return view.feature_map.polar(view.map_xyxy, view.directions, view.radii)


def describe(view: View) -> Floats:
    return view.comparable(bins(view)[:, :-1])  # the box has a cue of its own


CUE = Cue("polar", describe, needs_pixels=True, landmarks=384)
