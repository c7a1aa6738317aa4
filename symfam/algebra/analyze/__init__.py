"""What a formula shows by itself: its factors, roots, periods and features."""
