"""To and from other libraries' detections. None of them is imported until it is needed."""

from ctxdet.adapters.supervision import from_supervision, to_supervision
from ctxdet.adapters.torchvision import (
    from_torchvision,
    from_transformers,
    to_torchvision,
    to_transformers,
)
from ctxdet.adapters.ultralytics import from_ultralytics, to_ultralytics

__all__ = [
    "from_supervision",
    "from_torchvision",
    "from_transformers",
    "from_ultralytics",
    "to_supervision",
    "to_torchvision",
    "to_transformers",
    "to_ultralytics",
]
