"""COCO: datasets and result files in JSON."""
