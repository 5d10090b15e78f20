"""The real supervisor on one job, whose messages each wait until the test opens their gate."""

import os
from pathlib import Path

import django

from tests.waiting import eventually


def wait_at_gate(message) -> bool:
    gate = Path(message.payload["gate"])
    draft = gate.with_suffix(".draft")
    draft.write_text(str(os.getpid()))
    draft.replace(gate.with_suffix(".pid"))
    return eventually(gate.exists)


if __name__ == "__main__":
    django.setup()
    from billing.ops.jobs.runner import Job
    from billing.ops.messages import outbox
    from config.worker.supervisor import Supervisor

    outbox.register("gate", wait_at_gate)
    Supervisor([Job("gates", "general", (outbox.DELIVER,), threads=1)]).run()
