"""Brings a student's copy of an assignment up to a corrected release, and keeps their work.

`matching` and `notebook` merge one notebook, `plan` decides what to write without touching the
disk, `directory` applies a plan, and `lab_handler` is the page in the student's server. `upload`
serves students who work on their own computer.
"""
