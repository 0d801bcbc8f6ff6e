"""Run by Alembic, inside the transaction that tracker.store.schema hands it."""

from alembic import context

from tracker.store.schema import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"], version_table=VERSION_TABLE, transactional_ddl=True
)
context.run_migrations()
