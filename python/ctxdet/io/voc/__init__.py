"""PASCAL VOC: XML or text annotations, and the devkit's result files."""
