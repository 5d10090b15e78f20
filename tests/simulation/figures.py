"""Prints what a run did."""

TOTALS = {
    "seeds": "Seeds",
    "payment": "Payments",
    "renewal paid": "  of which renewals",
    "decline": "Declines",
    "released": "Parcels released",
    "rows": "Rows imported",
    "asks for": "Changes asked for",
    "caught up": "Times that nothing could be overdue",
}
# With those that `faults.py` notes under "fault: ".
OTHER_FAULTS = [
    *("outage", "breaker opened", "crash", "stalled past its lease", "meanwhile"),
    *("workers off", "workers fall behind", "weeks unattended", "renewals paused"),
    *("webhook late", "webhook very late", "webhook doubled", "webhook lost"),
]


def show(counts, promises, *, seconds):
    rows = [(label, counts[name]) for name, label in TOTALS.items()]
    faults = _under(counts, "fault") | {name: counts[name] for name in OTHER_FAULTS}
    rows += [("Faults", sum(faults.values())), *_indented(faults)]
    outcomes = {name: _under(promises, name) for name in ("made", "kept", "kept late", "replaced")}
    for name, parts in outcomes.items():
        rows += [(f"Promises {name}", sum(parts.values())), *_indented(parts)]
    made, *ended = (sum(parts.values()) for parts in outcomes.values())
    rows += [
        ("Promises not yet due at the end", made - sum(ended)),
        ("Reports of the past that were checked", promises["reports checked"]),
        ("Seconds", round(seconds)),
    ]
    print(*(f"{value:>9,}  {label}" for label, value in rows), sep="\n")


def _under(counts, heading):
    parts = (name.partition(": ") for name in sorted(counts))
    return {part: counts[f"{heading}: {part}"] for first, _, part in parts if first == heading}


def _indented(parts):
    return [(f"  {name}", count) for name, count in parts.items()]
