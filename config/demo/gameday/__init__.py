"""`nextbag gameday`: rehearse an incident on a throwaway shop. See docs/game-days.md."""
