"""Moving in from another platform, and out again. docs/moving-in.md describes the files.

`reading` turns a file into entries, `planning` finds their cards and earlier imports, and `writing`
stores them on hold. `going_live` lifts that hold.
"""
