"""What makes a deploy safe: the renewal window, emergencies and the lint for migrations."""
