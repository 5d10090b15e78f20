import gc


def collect_less() -> None:
    """Make garbage collection cheaper, in a server that has finished importing and is to fork.

    What was imported is set aside, so a full collection is quick and copies no shared memory. By
    default one query makes enough objects to start a small one, so those wait a little longer. If
    they waited much longer, each process would hold megabytes of garbage.
    """
    gc.freeze()
    gc.set_threshold(2_500, 4, 4)
