"""Two real local workers give one process's figures. It is one test, since Ray is slow to start."""

import copy
import ipaddress
import sys
import threading
import time

import psutil
import pytest
from support import sentiment
from support.rewording import SYNONYMS
from support.studies import figures, study

import tokenproof
from tokenproof._attribution import engine
from tokenproof._cluster.connection import connected
from tokenproof._cluster.settings import ClusterSettings

RAY = {"ray": True, "worker_cpus": 1}


def descendants():
    found = {}
    for process in psutil.Process().children(recursive=True):
        try:
            found[process] = " ".join(process.cmdline()), process.net_connections()
        except psutil.Error:
            continue
    return found


def kill_a_worker_at_a_cell(cells, killed):
    deadline = time.monotonic() + 200
    while not killed and time.monotonic() < deadline:
        if list(cells.glob("manipulate-*/.unfinished")):
            for process, (title, _) in descendants().items():
                if title.startswith("ray::_on_worker") and not killed:
                    process.kill()
                    killed.append(process)
        time.sleep(0.02)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_workers_give_the_figures_of_one_process_even_if_one_is_killed(home, monkeypatch, capsys):
    pytest.importorskip("ray")
    # A worker's copy is aligned in memory, and weights mapped from a file are not, which changes rounding.
    model, rows = copy.deepcopy(tokenproof.load_model(home / "ref" / "model")), sentiment.rows(24, seed=2)

    def everything(**options):
        options = {"batch_size": 8, "quiet": True, **options}
        return (
            tokenproof.explain(
                model, rows, method="ig", steps=16, baseline="mask", precision="fp32", **options
            ),
            tokenproof.perturb(model, rows[:4], synonyms=SYNONYMS, judges="none", **options).examples,
            tokenproof.audit(model, rows, attack_rows=0, **options).methods,
        )

    alone, alone_study = everything(), figures(study(home, out="alone"))
    with connected(ClusterSettings(**RAY), "cpu") as cluster:
        killed = []
        killer = threading.Thread(
            target=kill_a_worker_at_a_cell, args=(home / "out" / "cells", killed), daemon=True
        )
        killer.start()
        monkeypatch.setattr(engine, "attribute", None)  # so that nothing can be explained in this process
        assert figures(study(home, **RAY)) == alone_study
        assert killed
        assert capsys.readouterr().out == ""
        assert everything(**RAY) == alone

        titles, connections = zip(*descendants().values(), strict=True)
        ports = [
            own.laddr
            for each in (*connections, psutil.Process().net_connections())
            for own in each
            if own.status == "LISTEN"
        ]
        addresses = [ipaddress.ip_address(port.ip) for port in ports]
        assert addresses
        assert all((getattr(own, "ipv4_mapped", None) or own).is_loopback for own in addresses), ports
        assert not [title for title in titles if "dashboard.py" in title]
    assert not cluster.ray.is_initialized()


def test_without_ray_the_message_says_how_to_get_it(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(tokenproof.InputError, match=r"tokenproof\[ray\]"):
        tokenproof.explain(trained, text="good", ray=True)
