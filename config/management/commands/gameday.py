from config.management.commands import demo


class Command(demo.Command):
    """Lists game days in `nextbag help`. config.cli starts them too."""
