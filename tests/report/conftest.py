import pytest
from support.bag import WEIGHTS, audit, bag, rows

HOSTILE = "<img src=x onerror=alert(1)></script>"


@pytest.fixture(scope="session")
def failed(tmp_path_factory):
    """An audit whose method hides "good" and "dull", and shows the idle "film"."""
    data = [f"{row['text']} $ {HOSTILE} 好" for row in rows()]
    lies, labels = {"good": -9, "dull": -9, "film": 9}, {0: "<b>no", 1: "@yes|"}
    model = bag(lies, weights=WEIGHTS | {"film": 0}, id2label=labels)
    return audit(model, data, words=["<img"], swap="cast,plot,great", out=tmp_path_factory.mktemp("audit"))
