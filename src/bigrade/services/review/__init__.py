"""Use cases of manual review: grading by group or by answer, rubrics, history and regrades."""
