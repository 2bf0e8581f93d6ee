"""The kind `examples`: test sequences with the order that a trained model gives them."""
