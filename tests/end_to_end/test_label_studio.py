"""Three rounds against a real Label Studio, on loopback: export, review, import, vote.

It runs only if LABEL_STUDIO names the program, which needs an environment of its own.
"""

import json
import os
import secrets
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest

import dissensus
from dissensus.files import read_json

PROGRAM = os.environ.get("LABEL_STUDIO")
CONFIG = """<View><Text name="text" value="$text"/><Choices name="tone" toName="text">
<Choice value="fine"/><Choice value="rude"/></Choices></View>"""
PEOPLE, ITEMS, BUDGET = ("Ines", "Bo", "Kai", "Uma"), 24, 10
CALLS_NOBODY = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PROGRAM, reason="LABEL_STUDIO is not set")]


@pytest.fixture
def studio(tmp_path):
    """Calls its API, and gives the answer's bytes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(20)
    headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}

    def call(path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"http://127.0.0.1:{port}/api/{path}", data, headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
            return answer.read()

    command = [PROGRAM, "start", "--no-browser", "--internal-host", "127.0.0.1", "-p", str(port)]
    command += ["--username", "lead@example.com", "--password", secrets.token_hex(8)]
    command += ["--user-token", token, "--enable-legacy-api-token"]
    settings = {"LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "studio"), "PYTHONPATH": ""}
    settings |= {"LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true", **CALLS_NOBODY}
    with (tmp_path / "studio.log").open("wb") as log:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
    try:
        for _ in range(900):
            assert server.poll() is None, (tmp_path / "studio.log").read_text()
            with suppress(OSError):
                call("projects/")
                break
            time.sleep(1)
        yield call
    finally:
        server.kill()
        server.wait()


def result(label):
    return [
        {"from_name": "tone", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
    ]


def test_no_vote_is_lost_or_doubled_and_nobody_is_asked_twice(studio, tmp_path):
    def post(path, body):
        return json.loads(studio(path, body))

    def vote(task, id_, name, **more):
        label = "rude" if random.random() < rudeness[id_] else "fine"
        answer = {"result": result(label), "completed_by": users[name], **more}
        cast[id_, name] = label, post(f"tasks/{task}/annotations/", answer)["id"]

    def imported(tasks):
        return post(f"projects/{project}/import?return_task_ids=true", tasks)["task_ids"]

    def review(week):
        """Of every export so far, with this week's as CSV, and then as JSON."""
        for kind in ("CSV", "JSON"):
            export = studio(f"projects/{project}/export?exportType={kind}&download_all_tasks=true")
            (exports / f"week{week}.{kind.lower()}").write_bytes(export)
        for votes in (exports / f"week{week}.csv", exports):
            reviewed = dissensus.review(
                votes, budget=BUDGET, team=PEOPLE, out=out, data=data, model="tfidf", quiet=True
            )
            assert reviewed.labels["id"].tolist() == list(own)
            for row in reviewed.labels.itertuples():
                tally = Counter(label for (id_, _), (label, _) in cast.items() if id_ == row.id)
                assert row.tally == ", ".join(f"{name}: {n}" for name, n in sorted(tally.items()))
            assert {id_ for _, id_, _ in waiting}.isdisjoint(reviewed.next["id"])
            for task in read_json(out / "next.json"):
                id_ = task["data"]["id"]
                assert task["data"] == own[id_] | {"dissensus_id": str(id_)}
        return reviewed

    random, exports, out = np.random.default_rng(0), tmp_path / "exports", tmp_path / "review"
    exports.mkdir()
    users = {
        name: post("users/", {"email": f"{name}@example.com", "username": name})["id"]
        for name in PEOPLE
    }
    team = "".join(f"{number},{name},4\n" for name, number in users.items())
    (tmp_path / "team.csv").write_text(f"annotator,name,capacity\n{team}")
    data = {"annotators": str(tmp_path / "team.csv")}
    project = post("projects/", {"title": "Tone", "label_config": CONFIG})["id"]
    own = {
        id_: {"id": id_, "text": f"Invented note {id_}", "priority": "high", "meta": {"likes": 3}}
        for id_ in range(900, 900 + ITEMS)
    }
    rudeness, cast, waiting = dict(zip(own, random.random(ITEMS), strict=True)), {}, []
    originals = dict(zip(own, imported([{"data": each} for each in own.values()]), strict=True))
    for id_, task in originals.items():
        for turn in range(2):
            vote(task, id_, PEOPLE[(id_ + turn) % len(PEOPLE)])

    asked = set(cast)
    for week in (1, 2, 3):
        assert len(review(week).next) == BUDGET
        for name in PEOPLE:
            tasks = read_json(out / "next" / f"{name}.json")
            assert len(tasks) <= 4
            for task, sent in zip(imported(tasks) if tasks else [], tasks, strict=True):
                assert (sent["data"]["id"], name) not in asked
                asked.add((sent["data"]["id"], name))
                waiting.append((task, sent["data"]["id"], name))
        for task in waiting[:-2]:  # the last two stay open for a week
            vote(*task)
        del waiting[:-2]
        if week == 3:
            studio(f"annotations/{cast.pop((900, 'Ines'))[1]}/", method="DELETE")
            studio(f"annotations/{cast[901, 'Bo'][1]}/", {"ground_truth": True}, "PATCH")

    decided = review(4).labels.query("status == 'decided'")
    assert decided[["id", "label"]].to_numpy().tolist() == [[901, cast[901, "Bo"][0]]]
    assert len(cast) == 2 * ITEMS + 3 * BUDGET - 3
