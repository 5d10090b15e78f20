import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
os.environ.setdefault("NEXTBAG_ROLE", "web")

application = get_wsgi_application()

# A full collection would stop every request while it walks all that was imported.
reverse("home")  # imports the views
gc.freeze()
