from alembic import context

from library import Base, engine

with engine.connect() as connection:
    context.configure(connection, target_metadata=Base.metadata, compare_type=True)
    with context.begin_transaction():
        context.run_migrations()
