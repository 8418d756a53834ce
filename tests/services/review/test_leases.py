from bigrade.services.review.leases import LEASE_SECONDS, LeaseRegistry


def test_lease_expires():
    now = [0]
    acquire = LeaseRegistry(lambda: now[0]).acquire_or_find_holder
    assert [acquire("tam", "x"), acquire("tia", "x")] == [None, "tam"]
    now[0] += LEASE_SECONDS
    assert [acquire("tia", "x"), acquire("tam", "x")] == [None, "tia"]
