"""The visual, multi-step tasks of VisGym (arXiv 2601.16973) as pure JAX functions."""

from visgym_jax.adapters.vector import VectorEnv
from visgym_jax.chat.batch import TextBatch, read_action
from visgym_jax.chat.pool import Pool
from visgym_jax.chat.turns import Turn
from visgym_jax.checking.contract import ContractError, check_task
from visgym_jax.checkpoints import restore_checkpoint, save_checkpoint
from visgym_jax.core.actions import Action, ActionSpec, Argument
from visgym_jax.core.batch import Batch, BatchState
from visgym_jax.core.env import Env
from visgym_jax.core.episode import Outcome, State, Step
from visgym_jax.core.interfaces import NoSolutionError, Renderer, Solver, Task
from visgym_jax.core.mixed import MixedBatch
from visgym_jax.core.rollout import Trajectory, rollout
from visgym_jax.data.banks.bank import Bank
from visgym_jax.data.banks.dataset import SkippedItemWarning
from visgym_jax.data.photos import PhotoFit
from visgym_jax.evaluation.in_process import evaluate
from visgym_jax.registry import make, register, task_ids
from visgym_jax.tasks.photos import PhotoTask
from visgym_jax.text.narrator import Narrator, Usage
from visgym_jax.training.entries import load_policy, make_train

__version__ = "0.1.0"

__all__ = [
    "Action",
    "ActionSpec",
    "Argument",
    "Bank",
    "Batch",
    "BatchState",
    "ContractError",
    "Env",
    "MixedBatch",
    "Narrator",
    "NoSolutionError",
    "Outcome",
    "PhotoFit",
    "PhotoTask",
    "Pool",
    "Renderer",
    "SkippedItemWarning",
    "Solver",
    "State",
    "Step",
    "Task",
    "TextBatch",
    "Trajectory",
    "Turn",
    "Usage",
    "VectorEnv",
    "check_task",
    "evaluate",
    "load_policy",
    "make",
    "make_train",
    "read_action",
    "register",
    "restore_checkpoint",
    "rollout",
    "save_checkpoint",
    "task_ids",
]
