"""Scenes and their links."""


class Link:
    pass


class Scene:
    pass
