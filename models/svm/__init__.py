"""The `svm` family: one support vector machine for each gammatone channel."""
