"""svm"""

SOURCES = {}


def add_arguments(parser): ...
def run(arguments): ...
