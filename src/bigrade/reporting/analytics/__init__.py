"""Class-wide analysis: answer clustering, statistics and copy detection."""
