"""Settings, errors, atomic files, stored formats, the registry and progress."""
