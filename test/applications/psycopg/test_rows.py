"""Plain SQL that takes whole rows.  Nothing here is for relata."""

import unittest
from dataclasses import dataclass

import psycopg
from psycopg.rows import class_row


@dataclass
class Stock:
    sku: str
    count: int


class WholeRows(unittest.TestCase):
    def setUp(self):
        self.db = psycopg.connect(autocommit=True)
        self.addCleanup(self.db.close)
        self.db.execute("CREATE TABLE stock (sku text PRIMARY KEY, count int)")
        self.addCleanup(self.db.execute, "DROP TABLE stock")
        self.db.execute("INSERT INTO stock VALUES ('tea', 3)")

    def rows(self, query, *values, binary=False):
        cursor = self.db.cursor(row_factory=class_row(Stock), binary=binary)
        return cursor.execute(query, values).fetchall()

    def test_select(self):
        for binary in False, True:
            found = self.rows("SELECT * FROM stock", binary=binary)
            self.assertEqual(found, [Stock("tea", 3)])

    def test_returning(self):
        found = self.rows("UPDATE stock SET count = %s RETURNING *", 4)
        self.assertEqual(found, [Stock("tea", 4)])

    def test_copy_out_and_in(self):
        with self.db.cursor().copy("COPY stock TO STDOUT (FORMAT binary)") as copy:
            saved = b"".join(copy)
        self.db.execute("TRUNCATE stock")
        with self.db.cursor().copy("COPY stock FROM STDIN (FORMAT binary)") as copy:
            copy.write(saved)
        self.assertEqual(self.rows("TABLE stock"), [Stock("tea", 3)])

    def test_insert_by_position_after_a_new_column(self):
        self.db.execute("ALTER TABLE stock ADD COLUMN note text")
        self.db.execute("INSERT INTO stock VALUES ('jam', 1, '2024-01-01')")
        found = self.db.execute("SELECT * FROM stock ORDER BY sku").fetchall()
        self.assertEqual(found, [("jam", 1, "2024-01-01"), ("tea", 3, None)])
