"""Messages that the gateway sends by itself: digests for keepers, and checkpoints for auditors."""
