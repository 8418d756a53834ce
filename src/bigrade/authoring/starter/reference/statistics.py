"""The centre and the spread of a list of numbers."""


def mean(values: list[float]) -> float:
    """The sum of the values, over how many there are."""
    return sum(values) / len(values)


def variance(values: list[float]) -> float:
    """The mean squared distance of the values from their mean."""
    centre = mean(values)
    return mean([(x - centre) ** 2 for x in values])
