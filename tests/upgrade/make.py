"""Store a release's shop: `python -m tests.upgrade.make VERSION`.

Checks out the commit that `releases/VERSION/release.toml` names, and runs that folder's story
with the commit's own code and packages. Ids and secrets are random, so each run gives the same
shop in other bytes.
"""

import argparse
import json
import lzma
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from hashlib import sha256

from billing.sandbox.control import Sandbox
from config.demo import binaries, postgres
from config.worker.processes import Child, free_port
from tests.scratch import scratch_folder
from tests.upgrade import stored
from tests.waiting import started


def main():
    releases = {str(release): release for release in stored.RELEASES}
    parser = argparse.ArgumentParser(prog="python -m tests.upgrade.make", description=__doc__)
    parser.add_argument("version", choices=releases)
    parser.add_argument("--python", help="one that has the release's packages, to save installing")
    options = parser.parse_args()
    release = releases[options.version]
    with scratch_folder() as scratch:
        code = check_out(release.about["commit"], scratch / "code")
        python = options.python or install_packages(code, scratch / "venv")
        with oldest_postgres(scratch) as database_url:
            files = tell_story(release, python, code, database_url)
        files[stored.MIGRATIONS] = migration_digests(code)
    for name, text in files.items():
        data = text.encode()
        (release.folder / name).write_bytes(lzma.compress(data) if name.endswith(".xz") else data)
        print(f"Wrote {release.folder / name}")


def check_out(commit, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=stored.ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def install_packages(code, venv):
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pins = ["-r", "requirements.txt", "-r", "requirements-dev.txt"]
    subprocess.run([venv / "bin/pip", "install", "--quiet", *pins], cwd=code, check=True)
    return venv / "bin/python"


@contextmanager
def oldest_postgres(scratch):
    """A dump loads into later versions, and not always into earlier ones."""
    if binaries.find() != binaries.find(binaries.OLDEST_VERSION):
        sys.exit(f"Put the programs of PostgreSQL {binaries.OLDEST_VERSION} first on PATH.")
    server = postgres.Postgres(scratch / "postgres")
    process = server.start(log=scratch / "postgres.log", options={"fsync": "off"})
    try:
        yield postgres.create_database(server.url, "shop")
    finally:
        process.stop()


def tell_story(release, python, code, database_url):
    """Returns the text of each file to keep."""
    state, port, record_file = code.parent / "sandbox", free_port(), code.parent / "record.json"
    sandbox = Sandbox(f"http://127.0.0.1:{port}")
    env = release.about["environment"] | {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(code),
        "PYTHONDONTWRITEBYTECODE": "1",
        "DATABASE_URL": database_url,
        "STRIPE_API_BASE": sandbox.url,
    }

    def tell(part):
        command = [python, "-m", "billing.sandbox", "--port", port, "--state", state]
        process = Child(command, log=code.parent / "sandbox.log", cwd=code, env=env)
        try:
            started(process, sandbox.healthy)
            story = [python, release.folder / "story", part, record_file]
            subprocess.run(story, cwd=code, env=env, check=True)
        finally:
            process.stop()

    tell("until-stored")
    files = {stored.DATABASE: dump_database(database_url), stored.SANDBOX: dump_sandbox(state)}
    tell("afterwards")
    record = json.loads(record_file.read_text()) | {"story_digest": release.story_digest}
    return files | {stored.RECORD: json.dumps(record, indent=1)}


def dump_database(url):
    """Plain statements, which need no program to load them."""
    options = ["--rows-per-insert=100", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output([binaries.find() / "pg_dump", *options, url]).decode()
    return re.sub(r"(?m)^\\(un)?restrict \w+\n", "", dump)  # only psql knows these


def dump_sandbox(folder):
    with closing(sqlite3.connect(folder / "sandbox.sqlite3")) as state:
        return "\n".join(state.iterdump())


def migration_digests(code):
    """As `sha256sum` prints them."""
    return "".join(
        f"{sha256(path.read_bytes()).hexdigest()}  {path.relative_to(code)}\n"
        for path in sorted(code.glob("**/migrations/[0-9]*.py"))
    )


if __name__ == "__main__":
    main()
