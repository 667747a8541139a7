"""Nothing here is for relata.  libpq's variables say where the server is."""

import sqlalchemy as sa
from sqlalchemy.orm import declarative_base, relationship

engine = sa.create_engine("postgresql://", future=True)
Base = declarative_base()

shelving = sa.Table(
    "shelving",
    Base.metadata,
    sa.Column("book_id", sa.ForeignKey("book.id"), primary_key=True),
    sa.Column("shelf_id", sa.ForeignKey("shelf.id"), primary_key=True),
)


class Author(Base):
    __tablename__ = "author"
    id = sa.Column(sa.Integer, primary_key=True)
    full_name = sa.Column(sa.Text, nullable=False, unique=True)
    books = relationship("Book", cascade="all, delete", passive_deletes=True)


class Book(Base):
    __tablename__ = "book"
    id = sa.Column(sa.Integer, primary_key=True)
    title = sa.Column(sa.Text, index=True)
    year = sa.Column(sa.Integer)
    state = sa.Column(sa.Enum("in", "out", "lost", "lent", name="state"))
    edition = sa.Column(sa.Integer, nullable=False, server_default="1")
    author_id = sa.Column(sa.ForeignKey("author.id", ondelete="CASCADE"))
    shelves = relationship("Shelf", secondary=shelving)
    __mapper_args__ = {"version_id_col": edition}


class Shelf(Base):
    __tablename__ = "shelf"
    id = sa.Column(sa.Integer, primary_key=True)
