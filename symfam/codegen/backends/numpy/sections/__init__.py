"""What a module may hold: each section defines a name, and is included only if something reaches that name."""
