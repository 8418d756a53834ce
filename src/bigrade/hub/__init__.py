"""Deploys a course on JupyterHub: configuration, accounts, the proxy and service processes."""

from bigrade.hub.course_registration import add_course

__all__ = ["add_course"]
