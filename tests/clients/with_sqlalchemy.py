"""Alembic rebuilds a table and keeps its children, and then finds the schema as the models have it."""

import os

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Author(Base):
    __tablename__ = "authors"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str | None]


class Book(Base):
    __tablename__ = "books"
    id: Mapped[int] = mapped_column(primary_key=True)
    author: Mapped[int] = mapped_column(sa.ForeignKey("authors.id", ondelete="CASCADE"))


def books(engine: sa.Engine) -> int:
    with Session(engine) as session:
        return session.query(Book).count()


def main() -> None:
    url = os.environ["DATABASE_URL"].replace("http", "sqlite+libsql", 1)
    engine = sa.create_engine(url, connect_args={"auth_token": os.environ["DATABASE_TOKEN"]})
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(author := Author(name="a"))
        session.flush()
        session.add_all([Book(author=author.id), Book(author=author.id)])
        with session.begin_nested() as nested:
            session.execute(sa.delete(Book))
            nested.rollback()
        session.commit()
    assert books(engine) == 2

    # With no pragma, as Alembic does it: Python's sqlite3 starts with foreign keys off.
    for nullable in [False, True]:
        with engine.begin() as connection:
            operations = Operations(MigrationContext.configure(connection))
            with operations.batch_alter_table("authors") as table:
                table.alter_column("name", nullable=nullable)
        assert books(engine) == 2

    with engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), Base.metadata)
        assert differences == [], differences


main()
