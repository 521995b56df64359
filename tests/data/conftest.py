import pytest


@pytest.fixture
def saved(tmp_path):
    """Save under a name that says CoNLL whatever the content, which alone decides the format."""

    def save(content, name="a.conll"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
