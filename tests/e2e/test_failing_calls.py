"""Each allocation and system call of the whole program fails in turn: see support/faults.py.

Nothing may crash or hang. Work lands whole or not at all, as reported; a listing is whole or an
error; a command stays confined; and no secret gets out. Models and agents are scripted.
The tests are in failing_calls/, and run in one process because they share the routes.
"""

from failing_calls.changes import Changes
from failing_calls.children import Children
from failing_calls.listings import Listings
from failing_calls.mirror import Mirror
from failing_calls.overlay import Overlay
from failing_calls.recording import Recording
from failing_calls.records import Records
from failing_calls.servers import Servers
from failing_calls.upsets import Upsets
from support.faults import choose_tests


def load_tests(loader, suites, pattern):
    """The cheapest first, since a route is tried by the first test that takes it."""
    kinds = Listings, Changes, Upsets, Records, Recording, Children, Servers, Overlay, Mirror
    return choose_tests([test for kind in kinds for test in loader.loadTestsFromTestCase(kind)])
