import shutil

import pytest


@pytest.fixture
def home(workshop, tmp_path):
    """A folder for a study file, with the toy task beside it. It is not the working directory."""
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    return tmp_path
