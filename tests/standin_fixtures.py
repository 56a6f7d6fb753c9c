"""What tests/test_web_guard.py imports."""

from tests.catalogue import records
from tests.server_fixtures import server

__all__ = ["records", "server"]
