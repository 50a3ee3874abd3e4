import pytest

pytest.register_assert_rewrite("compression", "harness", "runtime_ops")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    """Each test starts in an empty folder, and names its files as a user would."""
    monkeypatch.chdir(tmp_path)
