"""The kind `topk`: classify images with a loss on the true class's soft rank."""
