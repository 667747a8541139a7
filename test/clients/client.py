"""psycopg 3 through the gateway. The PG* variables say where it is."""

from datetime import datetime, timezone

import psycopg
from psycopg.abc import Buffer
from psycopg.types.datetime import TimestamptzLoader

QUERY = "SELECT cents, valid_to FROM rate AS OF %s"
TIMES = [datetime(year, 6, 1, tzinfo=timezone.utc) for year in (2020, 2022)]


class OpenEndLoader(TimestamptzLoader):
    def load(self, data: Buffer) -> datetime:
        if data == b"infinity":
            return datetime.max.replace(tzinfo=timezone.utc)
        if data == b"-infinity":
            return datetime.min.replace(tzinfo=timezone.utc)
        return super().load(data)


def main() -> None:
    with psycopg.connect(autocommit=True) as connection:
        try:
            connection.execute(QUERY, [TIMES[1]]).fetchall()
        except psycopg.DataError:
            print("needs the remedy")

        connection.adapters.register_loader("timestamptz", OpenEndLoader)
        with connection.pipeline():
            cursors = [connection.execute(QUERY, [t], prepare=True) for t in TIMES]
        for cursor in cursors:
            for cents, end in cursor:
                print(cents, "open" if end.year == datetime.max.year else end.year)

        for (prepared,) in connection.execute(
            "SELECT count(*) > 0 FROM pg_prepared_statements"
        ):
            print("prepared" if prepared else "not prepared")


main()
