"""The counterpoint rules and their catalogue.

A rule is a function that returns the degree to which each candidate violates it; the workbench
displays its docstring. Its cost is that degree times the rule's weight times its group's weight.
"""
