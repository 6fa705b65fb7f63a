"""What a fit knows of its parameters: as a covariance, or as draws."""
