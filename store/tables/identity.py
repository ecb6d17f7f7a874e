"""The store's UUID: one row, written when the store is created and kept by its backups."""

from sqlalchemy import Column, Table, Text

from store.tables.base import metadata

store_identity = Table("store_identity", metadata, Column("id", Text, primary_key=True))
