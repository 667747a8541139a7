"""Nothing here is for relata.  libpq's variables say where the server is."""

import os

SECRET_KEY = "for tests only"
USE_TZ = True
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "shop"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": os.environ["PGDATABASE"],
        # As any pool in transaction mode requires.
        "DISABLE_SERVER_SIDE_CURSORS": "POOLED" in os.environ,
    }
}
