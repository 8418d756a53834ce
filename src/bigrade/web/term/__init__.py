"""The instructor's pages for rosters, deadlines, collecting, exports and archives."""
