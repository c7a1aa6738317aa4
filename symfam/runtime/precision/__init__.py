"""Ten digits from a formula: in float64 where that is enough, and in more digits where it is not."""
