from tests.services.term.conftest import enrolled, term  # noqa: F401
