"""The kind `sorting`: learn to order items from their true order alone."""
