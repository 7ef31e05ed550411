"""From a graph or a function to a plan. Nothing here is imported when the plan cache has one."""
