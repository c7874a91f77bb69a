"""What each of an audit's checks says in a report, and its figures as listings.

Of the blocks that `section` returns, a `Section` is evidence, and any other is a ground of the decision.
"""
