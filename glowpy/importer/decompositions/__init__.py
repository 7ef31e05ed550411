"""What the importers of several operators are composed from. Nothing here registers one."""
