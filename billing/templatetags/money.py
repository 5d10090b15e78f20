from django import template

from billing import money

register = template.Library()
register.filter("money", money.show)
