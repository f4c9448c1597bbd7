"""lludp replay"""


def replay() -> None:
    raise NotImplementedError
