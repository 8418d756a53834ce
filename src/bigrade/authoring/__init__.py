"""What instructors run before a release: scaffolding, building, validation and simulation."""
