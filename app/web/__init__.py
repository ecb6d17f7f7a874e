"""The web workbench: HTML pages and a JSON API over the same services as the command line."""
