"""Boxes, detections, datasets and images."""
