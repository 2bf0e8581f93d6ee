"""The form "lists": rows of features, each with a value and the list that it belongs to."""
