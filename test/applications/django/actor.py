"""The guide's way to name the actor."""

import json

from django.db import connection, transaction


def actor_middleware(get_response):
    def middleware(request):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config('relata.actor', %s, true),"
                " set_config('relata.context', %s, true)",
                [request.user.get_username(), json.dumps({"path": request.path})],
            )
            return get_response(request)

    return middleware
