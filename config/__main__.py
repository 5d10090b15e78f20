"""`python -m config` is `nextbag`, for child processes that cannot rely on PATH."""

from config.cli import main

main()
