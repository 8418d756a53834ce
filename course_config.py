"""The course's settings. docs/settings.md lists every one."""

course_id = "bigrade"
title = "From counting to attention"
timezone = "America/New_York"

# Hub logins.
instructors = ["instructor"]
tas = ["ta"]

# For example {"ps1-bow": "2027-02-01 23:59"}. A date with no zone is in the course's.
due = {}

late = {
    "grace_minutes": 0,
    "percent_per_day": 10,
    "cutoff_days": None,
    "slip_days": 0,
    "attempt": "better",
}

# What one submission may use.
limits = {
    "cell_seconds": 10,
    "question_seconds": 5,
    "memory_mb": 2048,
}

# Modules to import once for the class, not once a submission, such as ["pandas"].
preload = []
