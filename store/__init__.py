"""SQLAlchemy tables, sessions, bulk writes and queries."""
