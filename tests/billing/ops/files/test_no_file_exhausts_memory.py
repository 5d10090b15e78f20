"""Each file is read in a process of the test's own, so that one which kills it fails the test."""

import json
import subprocess
import sys
from io import StringIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from billing.ops.files import tables
from fulfillment.shipping import label_import
from subscriptions.models import Import
from tests.billing.ops.files.building import (
    far_cell,
    image,
    ods,
    one_string_in_many_cells,
    row,
    xlsx,
)
from tests.fulfillment.shipping.test_labels import as_csv, as_role, as_xlsx, do, released
from tests.subscriptions.imports import files

READ = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))  # spares the machine if the test fails
data = sys.stdin.buffer.read()
if sys.argv[1] == "table":
    from billing.ops.files import tables
    def read():
        headers = {"order": ["Order ID"], "tracking": ["Tracking Number"]}
        table = tables.read(data, headers, most_bytes=400_000_000, most_rows=600_000)
        return f"read {sum(1 for _ in table.rows())}"
else:
    import django
    django.setup()
    from django.core.files.uploadedfile import SimpleUploadedFile
    from billing.ops.files import logos
    def read():
        return f"drawn {logos.draw(SimpleUploadedFile('logo', data)).shown_width}"
try:
    said = read()
except Exception as error:
    said = repr(error)
# Not our own ru_maxrss, which starts at that of the test run.
own = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(json.dumps([said, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024]))
"""
HEADER = b"Order ID,Tracking Number\n"
LARGE = "too large to open"
MEGABYTE = "x" * 10**6
TABLES = {
    "a far cell": (far_cell, LARGE),
    "the last cell": (lambda: xlsx(row(1_048_576, XFD="x")), LARGE),
    "a cell that is not so far": (lambda: xlsx(row(100, XFD="x")), "read 2"),
    "a far cell in ods": (lambda: ods(5000, 16_000), LARGE),
    "a zip that inflates": (
        lambda: xlsx(strings=["<si><t>", *[MEGABYTE] * 400, "</t></si>"]),
        LARGE,
    ),
    "a huge string": (lambda: xlsx(strings=["<si><t>", *[MEGABYTE] * 200, "</t></si>"]), LARGE),
    "many strings": (lambda: xlsx(strings=["<si><t>x</t></si>" * 10**5] * 80), LARGE),
    "a string in many cells": (lambda: one_string_in_many_cells(50_000), LARGE),
    "a string in fewer cells": (lambda: one_string_in_many_cells(2000), LARGE),
    "a false count of strings": (lambda: xlsx(unique=4 * 10**9), "read 1"),
    "a false size": (lambda: xlsx(after='<dimension ref="A1:XFD1048576"/>'), "read 1"),
    "a merged range": (
        lambda: xlsx(after='<mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>'),
        "read 1",
    ),
    "a far cell on each sheet": (lambda: xlsx(row(200, XFD="x"), sheets=100), LARGE),
    "many sheets": (lambda: xlsx(sheets=5000), "over 100 sheets"),
    "a far cell in CSV": (lambda: HEADER + b"," * 19_000_000 + b"x\n", "Row 2 has over"),
    "a row of many lines": (lambda: HEADER + b'"a\nb",' * 3_000_000, "Row 2 has over"),
}
IMAGES = {
    "PNG": (lambda: image("PNG", "RGBA"), "drawn 80"),
    "JPEG": (lambda: image("JPEG"), "drawn 80"),
    "progressive JPEG": (lambda: image("JPEG", progressive=True, subsampling=0), "drawn 80"),
    "GIF": (lambda: image("GIF", "P"), "drawn 80"),
    "WebP": (lambda: image("WEBP", method=0), "smaller"),
    "smaller WebP": (lambda: image("WEBP", size=(3000, 3000), method=0), "drawn 80"),
    "one line": (lambda: image("PNG", "1", size=(25_000_000, 1)), "smaller"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
@pytest.mark.parametrize("name", TABLES | IMAGES)
def test_a_file_is_read_or_refused_in_under_300_mb(name):
    build, expected = (TABLES | IMAGES)[name]
    command = [sys.executable, "-c", READ, "table" if name in TABLES else "image"]

    reading = subprocess.run(command, input=build(), capture_output=True, check=False)

    assert reading.returncode == 0, reading.stderr[-300:]
    said, most_memory = json.loads(reading.stdout)
    assert most_memory < 300_000_000
    assert expected in said


def test_a_full_file_of_labels_is_still_read():
    columns = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", *(f"A{letter}" for letter in "ABCDEFGHI")]
    rows = (
        row(n, **{x: f"Sample {x}" for x in columns}) for n in range(3, label_import.MOST_ROWS + 2)
    )

    assert len(label_import.read(xlsx(*rows))[1]) == label_import.MOST_ROWS


def test_rows_keep_their_numbers_and_cells_their_text():
    data = xlsx(row(7, A="Zoë, &quot;Z&quot;&#10;Jr", B="007"), row(9, D="stray"))

    assert [list(label.values()) for label in label_import.read(data)[1]] == [
        ["BOX-1", "1Z999", 2, False],
        ['Zoë, "Z"\nJr', "007", 7, False],
        ["", "", 9, True],
    ]


def test_a_price_that_is_a_formulas_error_is_not_taken_for_an_empty_one(shop):
    [error] = files.run(as_xlsx(files.table({"price": "#N/A"})))["errors"]

    assert (error["column"], error["message"]) == ("price", "“#N/A” is not an amount in USD.")


def test_the_page_for_labels_says_what_to_do(shop):
    [parcel] = released(shop, {})
    file = SimpleUploadedFile("labels.xlsx", far_cell())

    assert tables.TOO_LARGE in do(as_role("Warehouse"), parcel.roast_day, "import", file=file).text


@pytest.mark.parametrize("field", ["file", "card_map"])
def test_the_worker_says_so_at_its_first_try(shop, field):
    upload = Import.objects.create(**{"file": as_csv(files.table({})), field: far_cell()})

    shop.run_until_idle()

    upload.refresh_from_db()
    assert (upload.state, upload.claims) == (Import.State.CHECKED, 1)
    assert tables.TOO_LARGE in str(upload.report["faults"])


def test_the_commands_say_so(shop, tmp_path):
    (path := tmp_path / "labels.xlsx").write_bytes(far_cell())

    with pytest.raises(CommandError, match="stray cell"):
        call_command("import_tracking", path, stdout=StringIO())
    assert files.run(far_cell())["errors"][0]["message"] == tables.TOO_LARGE
