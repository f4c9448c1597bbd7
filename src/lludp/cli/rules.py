"""lludp rules"""


def rules() -> None:
    raise NotImplementedError
