import pytest


@pytest.fixture
def without_rendering(monkeypatch):
    """Figures are drawn but not turned into pictures, which is slow and has tests of its own."""
    monkeypatch.setattr("lludp.figures.gallery.file_bytes", lambda *_, **__: b"<svg/>")
