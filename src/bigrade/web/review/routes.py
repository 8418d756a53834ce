"""The URLs of the review pages."""

from bigrade.web import NavigationLink, Role, Section
from bigrade.web.review import (
    answers,
    groups,
    history,
    queue,
    regrade_requests,
    report,
    score_changes,
    submissions,
)

_ASSIGNMENT = "review/(?P<assignment>[^/]+)"
_QUESTION = f"{_ASSIGNMENT}/questions/(?P<question>[^/]+)"
_ALIAS = "(?P<alias>[^/]+)"

SECTION = Section(
    "review",
    [
        ("review/?", queue.AssignmentListHandler),
        (f"{_ASSIGNMENT}/?", queue.QueueHandler),
        (f"{_ASSIGNMENT}/submissions", submissions.FindSubmissionHandler),
        (f"{_ASSIGNMENT}/submissions/{_ALIAS}", submissions.SubmissionHandler),
        (f"{_ASSIGNMENT}/requests", regrade_requests.RegradeListHandler),
        (f"{_ASSIGNMENT}/requests/next", regrade_requests.NextRegradeHandler),
        (f"{_ASSIGNMENT}/history", history.HistoryHandler),
        (f"{_ASSIGNMENT}/changes", score_changes.ScoreChangeHandler),
        (f"{_ASSIGNMENT}/report", report.ReportHandler),
        (_QUESTION, groups.GroupListHandler),
        (f"{_QUESTION}/groups", groups.NextGroupHandler),
        (f"{_QUESTION}/groups/{_ALIAS}", groups.GroupHandler),
        (f"{_QUESTION}/answers", answers.NextAnswerHandler),
        (f"{_QUESTION}/answers/{_ALIAS}", answers.AnswerHandler),
        (f"{_QUESTION}/answers/{_ALIAS}/previous", answers.PreviousAnswerHandler),
        ("regrade/([^/]+)", regrade_requests.StudentRegradeHandler),
    ],
    [NavigationLink("Review", "review", Role.TA)],
)
