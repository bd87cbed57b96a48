"""The work that each built-in controller and its peer are given."""

from .export import Export
from .gateway_status import GatewayStatus
from .ingress import Ingress
from .tgb import Tgb

LOADS = {load.name: load for load in (Ingress, GatewayStatus, Tgb, Export)}
