"""What is sent, how often, and what happens when the server fails."""

import json
import subprocess
import sys
import threading
import time

import pytest
from support import sentiment
from support.chat_server import ChatServer, Raw, error, log_odds, saying
from typer.testing import CliRunner

import tokenproof
from tokenproof import InputError, TokenproofWarning
from tokenproof._cli import app
from tokenproof._models.hosted import server as client

ROWS = sentiment.rows(12, seed=0)
TEXTS = [row["text"] for row in ROWS]

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")


def outputs(server, texts=TEXTS[:2], **options):
    rows = tokenproof.explain("mock", texts, method="occlusion", **server.options | options)
    return [(row.prediction, [round(one.score, 4) for one in row.features]) for row in rows]


def test_passing_faults_change_no_result(monkeypatch):
    monkeypatch.setattr(client, "SECONDS_FOR_A_REPLY", 0.5)
    faults = {
        3: lambda: error(500),
        5: lambda: error(429),
        7: lambda: time.sleep(0.7),
        9: lambda: Raw(200, '{"choices": [', length=500),
        11: lambda: Raw(200, '{"choices": ['),
        13: lambda: Raw(502, "<html>Bad gateway</html>"),
    }
    with ChatServer() as sound, ChatServer(fault=lambda one: faults.get(one.number, list)()) as faulty:
        assert outputs(faulty) == outputs(sound)
        assert len(faulty.requests) >= len(sound.requests) + len(faults)


def test_the_very_first_request_may_meet_one_fault_after_another():
    faults = [error(429), error(500), Raw(200, '{"choices": ['), Raw(200, "")]
    with ChatServer() as sound, ChatServer(fault=lambda _: faults and faults.pop(0)) as faulty:
        assert outputs(faulty) == outputs(sound)


def test_one_reply_that_is_cut_does_not_make_the_later_ones_long():
    with ChatServer(fault=lambda one: one.number == 14 and saying("", ending="length")) as server:
        outputs(server)
    assert max(one.body["max_tokens"] for one in server.requests) < 10


def test_every_thread_rests_for_as_long_as_the_server_asks():
    def limited(request):
        return error(429, headers={"Retry-After": "1"}) if request.number == 12 else time.sleep(0.02)

    with ChatServer(fault=limited) as server:
        outputs(server, concurrency=3)
    told = server.requests[12]
    later = [one.time - told.time for one in server.requests[13:]]
    # A thread or two may send another before the answer to that one is back.
    assert sum(seconds < 1 for seconds in later) <= 4 < len(later)


def test_calls_are_announced_capped_and_sent_side_by_side(capsys):
    with ChatServer(fault=lambda _: time.sleep(0.002)) as server:
        tokenproof.explain(
            "mock", TEXTS[:2], max_calls=220, concurrency=3, **server.options | {"quiet": False}
        )
    said = capsys.readouterr().err
    assert "no more than 220 texts (`max_calls`), 3 at a time" in said
    assert len(server.requests) <= int(said.split("up to about ")[-1].split()[0]) <= 220
    assert server.most_in_flight == 3


@pytest.mark.parametrize("lost", [Raw(200, "{"), error(504)])
def test_replies_that_were_lost_count_towards_the_cap(lost):
    with ChatServer(fault=lambda one: one.number % 3 and lost) as server:
        with pytest.raises(InputError, match="higher `max_calls`"):
            outputs(server, max_calls=40, concurrency=1)
        assert len(server.requests) <= 40


def test_a_run_that_starts_over_without_log_probabilities_keeps_to_the_cap():
    """The second start asks some questions that the first did not, and would take it to 33 calls."""

    def withheld(request):
        return request.number >= 20 and saying("Yes" if log_odds(request.text) > 0 else "No")

    with ChatServer(fault=withheld) as server, pytest.raises(InputError, match="higher `max_calls`"):
        outputs(server, max_calls=30, concurrency=1)
    assert len(server.requests) == 30


def test_the_shell_goes_on_by_labels_when_log_probabilities_stop():
    with ChatServer(fault=lambda one: one.text == "a good" and saying("Yes")) as server:
        words = ["explain", "mock", "--text", "a good film", "--max-calls=200", *server.flags]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert (done.exit_code, json.loads(done.stdout)["measure"]) == (0, "share of answers")


def test_a_slip_in_the_command_that_resumes_loses_no_reply(tmp_path):
    out = tmp_path / "lines.jsonl"
    with ChatServer(fault=lambda one: one.number == 90 and error(404)) as server:
        with pytest.raises(InputError, match="404"):
            outputs(server, TEXTS, out=out)
        with pytest.raises(InputError, match="label_words"):
            outputs(server, TEXTS, out=out, label_words=None)
        paid = len(server.requests)
        resumed, again = outputs(server, TEXTS, out=out), len(server.requests) - paid
        assert resumed == outputs(server, TEXTS)
    assert again <= len(server.requests) - paid - again - 90


@pytest.mark.parametrize(
    ("logprobs", "command"), [(True, "explain"), pytest.param(False, "audit", marks=pytest.mark.slow)]
)
def test_a_killed_run_repeats_no_more_calls_than_were_in_flight(logprobs, command, tmp_path, cache):
    """`explain` has no --out here. A process of its own also shows that torch stays out."""
    sentiment.write_csv(tmp_path / "rows.csv", [{"text": text} for text in TEXTS[:5]])
    script = "import atexit, sys; from tokenproof.__main__ import main; "
    script += "atexit.register(lambda: print('torch' in sys.modules, file=sys.stderr)); main()"
    out, method = (["--out", "run"], "none") if command == "audit" else ([], "occlusion")
    with ChatServer(logprobs=logprobs) as server:
        whole = getattr(tokenproof, command)(
            "llama3:8b", TEXTS[:5], method=method, concurrency=4, **server.options
        )
        usual, killed = len(server.requests), threading.Event()
        arguments = [
            command,
            "llama3:8b",
            "rows.csv",
            *server.flags,
            f"--method={method}",
            "--concurrency=4",
            *out,
        ]

        def started():
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            return subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=tmp_path, **pipes)

        def kill_halfway(request):
            if request.number == usual + usual * 2 // 3:
                first.kill()
                killed.set()

        server.fault, first = kill_halfway, started()
        first.communicate()
        assert killed.is_set()
        printed, said = started().communicate()
    assert "Going on from" in said
    assert said.endswith("False\n")
    assert len(server.requests) - usual <= usual + 4
    if command == "explain":
        assert [json.loads(line) for line in printed.splitlines()] == [row.to_dict() for row in whole]
    else:
        assert tokenproof.load_result(tmp_path / "run").reliance == whole.reliance
    assert not [*cache.rglob("*.sqlite"), *tmp_path.rglob("*.sqlite")]


@pytest.mark.parametrize("logprobs", [True, False])
def test_stored_replies_of_another_model_under_the_same_name_go_unused(logprobs):
    with ChatServer(logprobs=logprobs, fault=lambda one: one.number > 60 and error(404)) as server:
        with pytest.raises(InputError):
            outputs(server, TEXTS, max_calls=300)
        server.fault, server.formula = None, lambda text: -log_odds(text)
        with pytest.warns(TokenproofWarning, match="no longer answers as it did"):
            resumed = outputs(server, TEXTS, max_calls=300)
        assert resumed == outputs(server, TEXTS, max_calls=300)


def test_a_model_that_changes_during_a_run_is_noticed():
    server = ChatServer(lambda text: log_odds(text) + (len(server.requests) > 100))
    with server, pytest.warns(TokenproofWarning, match="earlier in this run"):
        outputs(server, TEXTS)


def reasoning(request):
    """As OpenAI's reasoning models answer."""
    for name in ("max_tokens", "temperature", "logprobs"):
        if name in request.body:
            return error(
                400, f"Unsupported parameter: '{name}' is not supported with this model.", param=name
            )
    return request.body["max_completion_tokens"] < 1000 and saying("", ending="length")


def thinking_aloud(request):
    if request.body["max_tokens"] > 3000:
        return error(400, "This model's maximum context length is 3000 tokens.")
    if request.body["max_tokens"] < 1000:
        return saying("<think>Yes, well", {"<think>": 0}, ending="length")
    return saying(f"<think>No.</think>{'Yes' if log_odds(request.text) > 0 else 'No'}", {"<think>": 0})


def test_a_shorter_list_is_asked_for_where_the_longest_is_refused():
    too_long = error(400, "Requested sample logprobs of 20, which is greater than max allowed: 5")
    with ChatServer(fault=lambda one: one.body["top_logprobs"] > 5 and too_long) as server:
        (row,) = tokenproof.explain("mock", text="good", **server.options)
    assert row.probability > 0.9
    assert [one.body["top_logprobs"] for one in server.requests[:3]] == [20, 5, 5]


@pytest.mark.parametrize("fault", [reasoning, thinking_aloud])
def test_requests_adapt_to_what_the_model_takes(fault):
    with ChatServer(fault=fault) as picky, ChatServer(logprobs=False) as plain:
        assert outputs(picky, max_calls=200) == outputs(plain, max_calls=200)
    assert len(picky.requests) <= len(plain.requests) + 6


@pytest.mark.parametrize(
    ("reply", "message", "calls"),
    [
        (error(401), r"wants a key.*api_key_env", 1),
        (error(404, "No such model"), r"404 \(No such model\).*name, mock", 1),
        (error(400, "The context is too long"), "max_length", 1),
        (error(429, code="insufficient_quota"), "Add credit", 1),
        (error(429, headers={"Retry-After": "7200"}), "120 minutes", 1),
        (error(500), "7 times in a row", 7),
        (Raw(200, "<html>Welcome</html>"), "ends in /v1", 3),
    ],
)
def test_a_lasting_fault_gets_one_clear_error(reply, message, calls):
    with ChatServer(fault=lambda _: reply) as server, pytest.raises(InputError, match=message):
        outputs(server)
    assert len(server.requests) == calls


def test_a_server_that_is_not_listening_is_said_to_be_unreachable():
    with ChatServer() as server:
        server.socket.shutdown(0)  # the port stays ours
        with pytest.raises(InputError, match=f"Cannot reach {server.url}"):
            outputs(server)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": None, "label_words": None}, "needs a `prompt`"),
        ({"label_words": "yes,Yes"}, "more than their case"),
        ({"method": "gae"}, "gae"),
        ({"endpoint": "localhost:8080"}, "must be an address"),
        ({"endpoint": ""}, "must be an address"),
        ({"ray": True}, "Drop `ray`"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with ChatServer() as server, pytest.raises(InputError, match=message):
        tokenproof.explain("mock", text="a good film", **server.options | options)
