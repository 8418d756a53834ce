"""The routes by which students update their copy after a corrected release."""

import asyncio

from msgspec import structs

from bigrade.gradebook import compute_short_hash
from bigrade.models.errors import ValidationError
from bigrade.services.exchange import copy_updates
from bigrade.web import BaseHandler
from bigrade.web.exchange.api import ExchangeHandler, SubmissionUploadHandler

TOKEN_LIFETIME_DAYS = 1
_update_slots = asyncio.Semaphore(2)  # each update of an upload occupies a thread and a process


def create_update_token(handler: BaseHandler, assignment: str, version: str) -> str:
    """Return proof that a link comes from this user's own page, which another site cannot read."""
    return handler.create_signed_value(_get_token_name(handler, assignment), version).decode()


def _get_token_name(handler: BaseHandler, assignment: str) -> str:
    """The signature covers the name, so the token is valid for one user and one assignment."""
    return compute_short_hash(f"update {handler.actor.name}/{assignment}")


class CopyHandler(ExchangeHandler):
    async def get(self, assignment: str) -> None:
        history = await self.run_in_thread(
            copy_updates.load_release_history, self.gradebook, assignment
        )
        name, token = _get_token_name(self, assignment), self.get_argument("confirm", "")
        version = self.get_signed_cookie(name, token, max_age_days=TOKEN_LIFETIME_DAYS)
        self.send_json(structs.replace(history, is_token_valid=version == history.version.encode()))

    async def put(self, assignment: str) -> None:
        version = self.get_argument("version", None)
        await self.run_in_thread(self.exchange.set_copy_version, assignment, version)
        self.send_json({})


class UpdateFormHandler(SubmissionUploadHandler):
    """Takes what the upload form does, within its limits, but hands nothing in."""

    async def post(self, assignment: str) -> None:
        await self.run_in_thread(self.parse_form)
        files = self.request.files.get("files", [])
        uploads = {each.filename: each.body for each in files}
        if len(uploads) < len(files):
            raise ValidationError("There are two files of the same name. Choose one of them.")
        async with _update_slots:
            archive = await self.run_in_thread(
                copy_updates.update_uploaded_copy,
                self.gradebook,
                assignment,
                self.actor.name,
                uploads,
            )
        self.send_file(f"{assignment}-updated.zip", archive, "application/zip")
