"""YOLO: a text file of labels or predictions for each image."""
