"""A replica's life, and what every request passes before it reaches a door."""
