"""The checkout as a cardholder sees it, and paying there."""
