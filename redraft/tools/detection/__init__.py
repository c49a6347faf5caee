"""Open-vocabulary object detection with calibrated probabilities as scores."""
