"""Tables, figures and one page, from records and manifests alone."""
