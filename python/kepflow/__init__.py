"""Optimal kidney exchange plans, each patient's chance and fair lotteries; and, in `kepflow.gflownet`, GFlowNets.

    pool = kepflow.read_pool("pool.csv")
    found = kepflow.sample(pool, max_chain=3, precision=0.01)
    found.optimum, found.outcome, found.chances

Each job is the command of the same name, with its flags as keywords.
"""

import atexit
import os

from . import _native, flags, gflownet
from ._native import Donor, Exchange, Recipient, Transplant
from .errors import (
    DeviceError,
    DivergedError,
    InputError,
    KepflowError,
    KepflowWarning,
    LimitError,
    NoAdapterError,
    NotFinalWarning,
    RuleError,
    SettingError,
    ShaderError,
    SolverError,
    UnfinishedError,
)
from .jobs import compare, crossmatch, devices, draw, explain, generate, lottery, sample, simulate, solve
from .pool import Pool, read_pool
from .results import Comparison, Crossmatch, Draw, Estimate, Explanation, Lottery, Result, Sample, Solution, Study

__version__ = _native.VERSION

__all__ = [
    "Comparison", "Crossmatch", "DeviceError", "DivergedError", "Donor", "Draw", "Estimate", "Exchange", "Explanation",
    "InputError", "KepflowError", "KepflowWarning", "LimitError", "Lottery", "NoAdapterError", "NotFinalWarning",
    "Pool", "Recipient", "Result", "RuleError", "Sample", "SettingError", "ShaderError", "Solution", "SolverError",
    "Study", "Transplant", "UnfinishedError", "compare", "crossmatch", "devices", "draw", "explain", "flags",
    "generate", "gflownet", "lottery", "read_pool", "sample", "simulate", "solve",
]  # fmt: skip

os.environ.update(_native.driver_variables())
atexit.register(_native.close)
