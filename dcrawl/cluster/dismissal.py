"""Ending the work of a cluster's other processes."""

import time

from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Postgres


def dismiss(db: Postgres) -> None:
    """Returns once every other session has left, or its lease has run out."""
    membership = Membership(db)
    membership.disconnect(drivers := membership.tokens(drivers=True))
    while not membership.try_to_lock_leases():  # A paused worker may have it.
        db.commit()
        reap(membership, is_suspect=False)
    membership.close_shift()
    for token in drivers:
        membership.strike(token, was_cut_off=False)
    while membership.tokens(drivers=False):
        reap(membership, is_suspect=False)
        time.sleep(0.05)
    membership.clear_up()


def reap(membership: Membership, *, is_suspect: bool) -> list[int]:
    """Strike off the workers whose leases have run out."""
    if tokens := membership.expired():
        membership.disconnect(tokens)
    for token in tokens:
        membership.strike(token, has_died=is_suspect)
    return tokens
