"""The report: its data, and the page that draws them."""
