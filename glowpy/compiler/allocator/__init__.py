"""Plans where in one arena each activation lives."""
