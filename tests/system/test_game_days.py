"""`nextbag gameday`, as an operator runs it. Speed is never judged here."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from config.db.schema import ROOT
from config.demo.gameday import launcher
from config.demo.gameday.scenarios import SCENARIOS
from config.demo.stack import MARK
from tests.waiting import eventually

GAMEDAY = [sys.executable, str(ROOT / "manage.py"), "gameday"]


def leftovers(timeline):
    """The throwaway shop's folder, if it is still there, and the processes that worked in it."""
    folder = re.search(r"throwaway shop in (\S+)", timeline)[1]
    found = [folder] if Path(folder).exists() else []
    for process in psutil.process_iter(["environ", "cmdline"]):
        environment, command = process.info["environ"] or {}, process.info["cmdline"] or []
        if environment.get(MARK) == folder or folder in " ".join(command):
            found.append(command)
    return found


@pytest.mark.slow
def test_every_game_day_ends_well_and_none_touches_the_shop_in_the_environment(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as real_shop:
        place = f"127.0.0.1:{real_shop.getsockname()[1]}"
        addresses = [
            "STRIPE_API_BASE",
            "SITE_URL",
            "NEXTBAG_PAGERDUTY_URL",
            "NEXTBAG_SLACK_WEBHOOK_URL",
        ]
        env = os.environ | {
            **dict.fromkeys(
                [*addresses, "ANYMAIL_POSTMARK_API_URL", "http_proxy"], f"http://{place}"
            ),
            "DATABASE_URL": f"postgres://shop@{place}/shop",
            "EMAIL_URL": f"smtp://{place}",
            "STRIPE_SECRET_KEY": "sk_live_sample",
            "NEXTBAG_DATA_DIR": str(tmp_path),
        }
        command = [*GAMEDAY, "all", "--quick", "--json"]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
        called, _, _ = select.select([real_shop], [], [], 0)

    days = {day["name"]: day for day in json.loads(result.stdout).get("game_days", [])}
    assert list(days) == list(SCENARIOS), result.stderr
    failed = [(name, c) for name, day in days.items() for c in day["checks"] if not c["ok"]]
    assert failed == [], result.stderr
    assert result.returncode == 0
    for day in days.values():
        assert (day["renewals"], day["duplicate_charges"], day["duplicate_holds"]) == (12, 0, 0)
        assert {"seconds", "portal_errors", "portal_p95_ratio", "alerts"} <= set(day)
    storm = [moment["what"].partition(":")[0] for moment in days["retry-storm"]["timeline"]]
    assert storm.index("fault on") < storm.index("page received") < storm.index("verdict")
    assert (called, list(tmp_path.iterdir()), leftovers(result.stderr)) == ([], [], [])


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_no_folder():
    with subprocess.Popen([*GAMEDAY, "worker-crash"], stderr=subprocess.PIPE, text=True) as day:
        timeline = day.stderr.readline()
        eventually(lambda: len(leftovers(timeline)) > 2)
        day.send_signal(signal.SIGINT)
        last_words = day.stderr.read()

    assert (day.returncode, last_words.strip()) == (130, "Stopped. The throwaway shop is gone.")
    assert leftovers(timeline) == []


@pytest.mark.parametrize("arguments", [["fire-drill"], ["retry-storm", "--renewals", "0"]])
def test_bad_arguments_are_named_before_anything_starts(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        launcher.main(arguments)

    assert re.search("invalid choice|must be a whole number from 10", capsys.readouterr().err)
