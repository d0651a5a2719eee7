"""A stage whose units do as they are told, for testing the engine without any science."""

import os

from tmrca_dask.analyses.contract import Stage, Unit
from tmrca_dask.core.errors import Skip


def obey(order, rng):
    if order == "skip":
        raise Skip("told to")
    if order == "raise":
        raise ValueError("told to")
    if order == "die":
        os._exit(1)
    return {"draws": rng.random(3)}


def stage(orders, version=1, seconds=0.05, **inputs):
    def units():
        return (Unit(key, inputs, order, seconds) for key, order in orders.items())

    return Stage("toy", version, units, obey)
