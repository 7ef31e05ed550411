"""What passes and schedules must agree on: register tiles, and how operands are packed."""
