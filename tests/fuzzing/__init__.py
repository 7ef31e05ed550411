"""Damaged files, of which glowpy must make a right answer or a GlowError. See docs/testing.md."""
