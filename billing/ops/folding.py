"""SQL that evens out how people type.

Indexes are built on these very expressions, so a change needs a migration that builds them again.
"""

from django.contrib.postgres.search import SearchVectorField
from django.db.models import Func, TextField

# Without accents, case or apostrophes. Some letters have no accent to take off.
FOLDED = (
    "replace(replace(translate(lower(regexp_replace(normalize(%(expressions)s, NFKD), "
    "'[\\u0300-\\u036f''’]', '', 'g')), 'øØłŁđĐı.', 'oollddi '), 'ß', 'ss'), 'æ', 'ae')"
)
# O'Brien becomes "O'Brien Brien", so that either finds it.
WITH_ENDINGS = "regexp_replace(%(expressions)s, '(\\S*[''’](\\S+))', '\\1 \\2', 'g')"


class Words(Func):
    template = f"to_tsvector('simple', {FOLDED % {'expressions': WITH_ENDINGS}})"
    output_field = SearchVectorField()


class Folded(Func):
    template = FOLDED
    output_field = TextField()


class Squeezed(Func):
    template = "upper(translate(%(expressions)s, ' -', ''))"
    output_field = TextField()


class PhoneEnding(Func):
    """A phone number's last digits, which are the same with or without a country's prefix."""

    DIGITS = 7
    template = f"right(regexp_replace(%(expressions)s, '[^0-9]', '', 'g'), {DIGITS})"
    output_field = TextField()
