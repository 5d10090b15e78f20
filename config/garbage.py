import gc


def collect_less() -> None:
    """For a server that has finished importing, and is about to fork.

    A full collection stops every thread while it walks all that was imported, and by default one
    query makes enough objects to start a small one.
    """
    gc.freeze()
    gc.set_threshold(20_000)
