"""Makes nbgrader's formgrader read current rows and check each save, on a bigrade course.

Formgrader hard-codes its handler classes, and may register them before it loads a course's
nbgrader_config.py, so their methods are wrapped. Other courses keep nbgrader's behaviour.
"""

from functools import cache
from typing import Any

from nbgrader.server_extensions.formgrader.base import BaseHandler


@cache  # nbgrader runs its config file several times
def install_formgrader_hook() -> None:
    """Wrap the handlers at the first request, so that other commands do not load the engine."""
    stock_prepare = BaseHandler.prepare

    def prepare(handler: Any, *args: Any, **kwargs: Any) -> Any:
        _wrap_handlers()
        return stock_prepare(handler, *args, **kwargs)

    BaseHandler.prepare = prepare


@cache
def _wrap_handlers() -> None:
    from bigrade.stock.formgrader.pages import wrap_page_handlers
    from bigrade.stock.formgrader.saves import wrap_api_handlers
    from bigrade.stock.formgrader.sessions import wrap_base_handler

    wrap_base_handler()
    wrap_api_handlers()
    wrap_page_handlers()
