"""Feature maps, and the extractors that make them. Nothing here knows of the models."""

from ctxdet.features.backbone import Backbone, Dinov2
from ctxdet.features.codebook import Codebook
from ctxdet.features.extraction import extract
from ctxdet.features.extractor import Extractor
from ctxdet.features.feature_map import FeatureMap, IntegralHistogram
from ctxdet.features.sift import SiftWords, dense_sift

__all__ = [
    "Backbone",
    "Codebook",
    "Dinov2",
    "Extractor",
    "FeatureMap",
    "IntegralHistogram",
    "SiftWords",
    "dense_sift",
    "extract",
]
