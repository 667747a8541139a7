from alembic import context

from library import Base, engine

RELATA = {"valid_from", "valid_to", "system_from", "system_to", "_row_id", "_relata"}


def include_object(item, name, kind, reflected, compare_to):
    if not reflected or compare_to is not None or kind not in ("column", "index"):
        return True
    names = {name} if kind == "column" else set(item.columns.keys())
    return not (names and names <= RELATA)


with engine.connect() as connection:
    context.configure(
        connection,
        target_metadata=Base.metadata,
        compare_type=True,
        include_object=include_object,
    )
    with context.begin_transaction():
        context.run_migrations()
