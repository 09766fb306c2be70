"""INT8 calibration from the barn's own frames."""
