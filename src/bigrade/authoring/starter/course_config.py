"""The course's settings."""

course_id = "starter"
title = "A first course"
timezone = "UTC"

# Hub logins.
instructors = ["instructor"]
tas = ["ta"]

# For example {"ps0-variance": "2027-02-01 23:59"}. A date with no zone is in the course's.
due = {}

late = {"grace_minutes": 0, "percent_per_day": 10}
