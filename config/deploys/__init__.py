"""What makes a release safe: the renewal window, emergencies and the lint for migrations."""
