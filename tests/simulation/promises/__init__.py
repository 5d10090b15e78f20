"""What customers are told, held against what then happens. docs/simulation.md has the rules."""
