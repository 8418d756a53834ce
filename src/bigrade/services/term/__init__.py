"""Use cases of a term: the roster, deadlines, collection, grade export and archives."""
