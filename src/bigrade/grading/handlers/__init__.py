"""The handler of each type in `grading.requests`. Only a worker imports these modules."""
