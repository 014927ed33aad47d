"""The front end of the `svm` family: a model of the ear, and the features of its units."""
