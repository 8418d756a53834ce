from tests.web.conftest import room

__all__ = ["room"]
