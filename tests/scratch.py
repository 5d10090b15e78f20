import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Unlike pytest's tmp_path, one that PostgreSQL's user can enter when we are root."""
    with tempfile.TemporaryDirectory(prefix="nextbag-test-") as name:
        os.chmod(name, 0o711)
        yield Path(name).resolve()
