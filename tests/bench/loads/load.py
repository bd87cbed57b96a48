"""What a load has to provide."""

from abc import ABC, abstractmethod


class Load(ABC):
    """`size` objects, in namespaces that no other load uses."""

    name: str  # of the controller
    peer: str
    usual_size: int
    objects: str  # what the size counts
    servers = ()
    crds = ()
    change_pause = 0.1  # seconds between two changes

    def __init__(self, stage, size, for_peer=False):
        self.stage, self.kube, self.size, self.for_peer = stage, stage.kube, size, for_peer
        self.settings, self.environment = {}, {}

    @abstractmethod
    def create(self):
        """Creates the objects, and fills in moonloop's `settings` and `environment`."""

    @abstractmethod
    def converged(self):
        """Whether every object has been dealt with. It is asked often, and must be cheap."""

    @abstractmethod
    def change(self, number):
        """Makes one change, and returns a function that says whether it has taken effect."""

    @abstractmethod
    def prepare_peer(self, binary):
        """Creates what only the peer needs, and returns its command and environment."""

    def counts(self):
        """Figures that only this load has."""
        return {}

    def outside_writes(self):
        """A set that gains a member with each write to something other than Kubernetes."""
        return set()

    def pick(self, number):
        """The object for that change. A prime stride spreads them over the load."""
        return number * 97 % self.size
