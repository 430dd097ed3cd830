"""The detection model, fitted for every pattern and training set."""
