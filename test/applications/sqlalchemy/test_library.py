import unittest

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session
from sqlalchemy.orm.exc import StaleDataError

from library import Author, Base, Book, Shelf, engine


class Library(unittest.TestCase):
    def setUp(self):
        Base.metadata.create_all(engine)
        self.addCleanup(Base.metadata.drop_all, engine)
        self.session = Session(engine, future=True)
        self.addCleanup(self.session.close)
        self.book = Book(title="Emma", state="in", shelves=[Shelf(), Shelf()])
        self.author = Author(full_name="Austen", books=[self.book])
        self.session.add(self.author)
        self.session.commit()

    def test_relationships(self):
        self.book.shelves.pop()
        self.session.commit()
        counts = sa.select(Book, sa.func.count()).join(Book.shelves).group_by(Book.id)
        self.assertEqual(self.session.execute(counts).all(), [(self.book, 1)])
        self.book.shelves.clear()
        self.session.commit()
        self.session.delete(self.author)
        self.session.commit()
        self.assertEqual(self.session.query(Book).count(), 0)

    def test_optimistic_lock(self):
        self.assertEqual(self.book.edition, 1)
        with Session(engine) as other, other.begin():
            other.get(Book, 1).state = "lent"
        self.book.state = "lost"
        self.assertRaises(StaleDataError, self.session.commit)

    def test_upsert_and_savepoint(self):
        with self.assertRaises(sa.exc.IntegrityError), self.session.begin_nested():
            self.session.add(Author(full_name="Austen"))
        upsert = insert(Author).values(id=1, full_name="Jane Austen")
        self.session.execute(
            upsert.on_conflict_do_update("author_pkey", set_=upsert.excluded)
        )
        self.session.commit()
        self.assertEqual(self.session.query(Author.full_name).scalar(), "Jane Austen")

    def test_reflection(self):
        reflected = automap_base()
        reflected.prepare(autoload_with=engine)
        self.assertEqual(set(reflected.metadata.tables), set(Base.metadata.tables))
        author = reflected.classes.author(full_name="Eliot")
        self.session.add(author)
        for name in "Evans", "George Eliot":
            self.session.commit()
            author.full_name = name
        self.session.commit()
        self.assertEqual(self.session.get(Author, 2).full_name, "George Eliot")
