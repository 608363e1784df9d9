"""What scenarios are written with: brokers, measurements and rows of results."""
