"""`python -m billing.sandbox`: serve the sandbox until SIGTERM or Ctrl-C."""

import argparse
import signal
import sys
from pathlib import Path

from billing.sandbox.server import running
from billing.sandbox.state.errors import CannotStartError


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m billing.sandbox", description="A local stand-in for Stripe."
    )
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1; 0 picks a free one")
    parser.add_argument("--state", type=Path, required=True, help="folder that keeps the state")
    parser.add_argument("--webhook-url", help="a loopback address to send events to")
    parser.add_argument("--webhook-secret", default="", help="signs the events (whsec_...)")
    options = parser.parse_args()

    # Blocked before any thread starts, so that only sigwait below ever sees them.
    stop_signals = {signal.SIGTERM, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)
    try:
        with running(
            options.state,
            port=options.port,
            webhook_url=options.webhook_url,
            webhook_secret=options.webhook_secret,
        ) as url:
            print(url, flush=True)
            signal.sigwait(stop_signals)
    except CannotStartError as error:
        sys.exit(f"The Stripe sandbox cannot start: {error}")


if __name__ == "__main__":
    main()
