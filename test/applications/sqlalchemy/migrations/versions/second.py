import sqlalchemy as sa
from alembic import op

revision = "second"
down_revision = "first"


def upgrade():
    op.execute("DELETE FROM author WHERE name IS NULL")
    op.alter_column(
        "author", "name", new_column_name="full_name", type_=sa.Text, nullable=False
    )
    op.create_unique_constraint("author_full_name_key", "author", ["full_name"])
    op.add_column("book", sa.Column("author_id", sa.Integer))
    op.execute(
        "UPDATE book SET author_id = a.id FROM author a WHERE full_name = author"
    )
    op.drop_column("book", "author")
    op.create_foreign_key(
        "book_author", "book", "author", ["author_id"], ["id"], ondelete="CASCADE"
    )
    op.alter_column("book", "year", type_=sa.Integer, postgresql_using="year::int")
    op.add_column(
        "book", sa.Column("edition", sa.Integer, nullable=False, server_default="1")
    )
    op.execute("ALTER TYPE state ADD VALUE IF NOT EXISTS 'lent'")
    op.create_index("ix_book_title", "book", ["title"])
    op.create_table("shelf", sa.Column("id", sa.Integer, primary_key=True))
    op.create_table(
        "shelving",
        sa.Column("book_id", sa.Integer, sa.ForeignKey("book.id"), primary_key=True),
        sa.Column("shelf_id", sa.Integer, sa.ForeignKey("shelf.id"), primary_key=True),
    )


def downgrade():
    op.drop_table("shelving")
    op.drop_table("shelf")
    op.drop_index("ix_book_title")
    op.drop_column("book", "edition")
    op.alter_column("book", "year", type_=sa.Text)
    op.add_column("book", sa.Column("author", sa.Text))
    op.execute(
        "UPDATE book SET author = full_name FROM author a WHERE a.id = author_id"
    )
    op.drop_column("book", "author_id")
    op.drop_constraint("author_full_name_key", "author")
    op.alter_column(
        "author",
        "full_name",
        new_column_name="name",
        type_=sa.String(20),
        nullable=True,
    )
