"""`lludp.check_rules` and `lludp.events`"""


def check_rules() -> None:
    raise NotImplementedError


def events() -> None:
    raise NotImplementedError
