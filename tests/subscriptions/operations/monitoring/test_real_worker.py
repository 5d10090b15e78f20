from billing.models import Restore
from billing.ops import clock
from billing.ops.jobs import heartbeats
from tests.system.workers import worker
from tests.waiting import eventually


def test_a_worker_beats_pages_and_signs_off(process_env, pagerduty, tmp_path):
    Restore.objects.create(missing_from=clock.now(), stage="done")
    channel = {"NEXTBAG_PAGERDUTY_URL": pagerduty.url, "NEXTBAG_PAGERDUTY_KEY": "sample-key"}

    with worker(process_env | channel, tmp_path) as child:
        eventually(lambda: pagerduty.bodies, log=child.last_words)
        assert [row.state for row in heartbeats.workers()] == ["running"]
        child.process.terminate()
        child.process.wait(120)

    assert "Page: Restore" in pagerduty.bodies[0]["payload"]["summary"]
    assert [row.state for row in heartbeats.workers()] == ["stopped"]
    assert "sample-key" not in (tmp_path / "worker.log").read_text()
