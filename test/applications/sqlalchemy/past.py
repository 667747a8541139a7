"""The manual's ways to read the past."""

from sqlalchemy import func, literal_column, select, update
from sqlalchemy.orm import Session

from library import Book, engine

session = Session(engine, future=True)
before = session.scalar(select(func.relata.wait_stable()))
session.execute(update(Book).values(year=1816))
session.commit()

then = func.relata.as_of_system(literal_column("book"), before)
print(session.scalar(select(Book.year).where(then)))

session.execute(select(func.set_config("relata.system_time", str(before), True)))
print(session.scalar(select(Book.year)))
session.rollback()

print(session.scalar(select(Book.year)))
