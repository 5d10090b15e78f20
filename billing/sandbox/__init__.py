"""A local stand-in for Stripe. It imports nothing from the rest of Nextbag, and no Django."""
