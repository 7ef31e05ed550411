"""Where a call's time goes, and how near each instruction comes to the machine's limits."""
