"""Shows stock nbgrader the course in course_config.py. Settings of your own go at the end."""

c = get_config()  # noqa: F821

try:
    from bigrade.stock import configure

    configure(c, __file__)
except Exception as error:
    # nbgrader would log an Exception, drop this file and grade with its defaults.
    raise SystemExit(f"nbgrader_config.py: bigrade cannot be loaded: {error}") from error
