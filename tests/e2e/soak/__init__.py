"""The parts of the seeded fault test in test_soak.py."""

from .faults import Faults
from .ledger import Ledger
from .replicas import Replicas, usage
from .workload import Workload
from .world import CRDS, World

__all__ = ["CRDS", "Faults", "Ledger", "Replicas", "Workload", "World", "usage"]
