"""From the shop's front page to Stripe's checkout, and back."""
