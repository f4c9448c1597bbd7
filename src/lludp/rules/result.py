"""The result of a check."""


class RuleCheck:
    pass
