"""`nextbag worker`: a supervisor, the django-q2 clusters that it forks, and their tasks."""
