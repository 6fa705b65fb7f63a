"""A fit or a comparison as one HTML page, which leads with the answer."""
