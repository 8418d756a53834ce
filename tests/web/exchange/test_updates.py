"""Who is offered an update after a corrected release, and the update of an upload."""

import html
import re
from urllib.parse import unquote

import pytest

from bigrade.exchange import workspace
from bigrade.exchange.archive import unpack_files
from bigrade.exchange.update.directory import plan_directory_update
from bigrade.models.errors import BigradeError
from bigrade.services.exchange import releases
from bigrade.services.term.assignment_lifecycle import rename_assignment
from tests.courses import ASSIGNMENT, CORRECT_ANSWERS
from tests.web.exchange.test_pages import extract_text, send_browser_request

pytestmark = pytest.mark.slow


def release_correction(service):
    directory = service.course.get_release_directory(ASSIGNMENT)
    notebook = directory / "sums.ipynb"
    notebook.write_text(notebook.read_text().replace("Write `total`.", "Write `total`, please."))
    (directory / "data.txt").write_text("corrected")
    releases.release_assignment(service.gradebook, ASSIGNMENT)


def find_update_token(service, login):
    match = re.search(r'\?confirm=([^"]+)', service.get(login, "work").text)
    return match and unquote(html.unescape(match[1]))


def test_update_is_offered_only_while_the_copy_is_outdated(service, tmp_path):
    ada, bob = map(service.create_client, ("ada", "bob"))
    directory = tmp_path / ASSIGNMENT
    workspace.fetch_missing_files(ada, ASSIGNMENT, directory, ada.fetch_assignment(ASSIGNMENT))
    releases.release_assignment(service.gradebook, ASSIGNMENT)
    assert not find_update_token(service, "ada")
    assert not workspace.has_obsolete_cells(directory, ada.get_requirements(ASSIGNMENT))

    release_correction(service)
    released = ada.fetch_assignment(ASSIGNMENT)  # as for a fresh copy, which updates nothing
    bob.fetch_assignment(ASSIGNMENT)
    token = find_update_token(service, "ada")
    assert token and not find_update_token(service, "bob")
    assert workspace.has_obsolete_cells(directory, ada.get_requirements(ASSIGNMENT))
    history = ada.get_release_history(ASSIGNMENT, token)
    assert history.is_token_valid
    assert set(plan_directory_update(directory, released, history).files) == set(released)
    for client, other_token in ((bob, token), (ada, None), (ada, token[:-1])):
        assert not client.get_release_history(ASSIGNMENT, other_token).is_token_valid

    ada.set_copy_version(ASSIGNMENT, history.version)
    assert not find_update_token(service, "ada")
    (service.course.get_release_directory(ASSIGNMENT) / "more.txt").write_text("new")
    releases.release_assignment(service.gradebook, ASSIGNMENT)
    assert not ada.get_release_history(ASSIGNMENT, token).is_token_valid


def test_upload_is_returned_updated_and_not_handed_in(service):
    service.submit_attempt()  # without a recorded fetch
    files = service.build_files()
    release_correction(service)
    assert find_update_token(service, "ada")

    def upload(data):
        uploads = [("files", ("sums.ipynb", data))]
        return send_browser_request(service, "ada", "POST", f"update/{ASSIGNMENT}", files=uploads)

    assert "sums.ipynb was not updated" in extract_text(upload(b"{"))
    updated = unpack_files(upload(files["sums.ipynb"]).content)
    notebook = updated["ps-updated/sums.ipynb"].decode()
    assert "please" in notebook and CORRECT_ANSWERS["why"] in notebook
    assert updated["ps-updated/data.txt"] == b"corrected"
    assert b"Updated: about_total." in updated["ps-updated/what-changed.txt"]
    assert not find_update_token(service, "ada")
    assert len(service.create_client("ada").get_overview().assignments[0].receipts) == 1


def test_directory_follows_a_renamed_assignment(service, tmp_path):
    client = service.create_client("ada")
    workspace.write_missing_files(tmp_path / ASSIGNMENT, service.build_files())
    rename_assignment(service.course.root, ASSIGNMENT, "sums1")
    with pytest.raises(BigradeError, match="ps is now called sums1"):
        client.get_requirements(ASSIGNMENT)
    directory = workspace.find_assignment_directory(client, tmp_path, "sums1")
    assert [path.name for path in tmp_path.iterdir()] == ["sums1"]
    assert CORRECT_ANSWERS["why"] in (directory / "sums.ipynb").read_text()


def test_pages_that_were_open_during_a_rename_still_work(service):
    uploads = [("files", item) for item in service.build_files().items()]
    rename_assignment(service.course.root, ASSIGNMENT, "sums1")
    response = send_browser_request(service, "ada", "POST", f"work/{ASSIGNMENT}", files=uploads)
    assert "Handed in sums1." in extract_text(response)
    assert "review/sums1/" in service.get("ta", f"review/{ASSIGNMENT}").text
