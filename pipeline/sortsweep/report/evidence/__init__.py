"""What the records say: intervals, comparisons, claims and departures from the paper."""
