#!/usr/bin/env python
"""The `nextbag` command, under the name that Django developers look for."""

from config.cli import main

if __name__ == "__main__":
    main()
