import sqlalchemy as sa
from alembic import op

revision = "first"
down_revision = None


def upgrade():
    op.create_table(
        "author",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(20)),
    )
    op.create_table(
        "book",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("title", sa.Text),
        sa.Column("year", sa.Text),
        sa.Column("state", sa.Enum("in", "out", "lost", name="state")),
        sa.Column("author", sa.Text),
    )
    op.execute("INSERT INTO author (name) VALUES ('Austen'), (NULL)")
    op.execute(
        "INSERT INTO book (title, year, state, author)"
        " VALUES ('Emma', '1815', 'out', 'Austen')"
    )


def downgrade():
    op.drop_table("book")
    op.drop_table("author")
    op.execute("DROP TYPE state")
