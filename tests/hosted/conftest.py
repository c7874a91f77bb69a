import pytest

from tokenproof._models.hosted import server


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No test waits for a retry, reads a real key, or leaves replies in the user's cache."""
    monkeypatch.setattr(server, "FIRST_PAUSE", 0.001)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("API_KEY", "BASE_URL", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        monkeypatch.delenv(f"OPENAI_{name}", raising=False)
    return tmp_path / "cache"
