"""The part of each task's page that follows from the code: a snippet, and a table of shapes and counts."""

import re
from pathlib import Path

import jax

import visgym_jax as vg
from visgym_jax.core.flat import FlatActions

PAGES = Path(__file__).parent / "tasks"
START, END = "<!-- make pictures writes from here -->", "<!-- to here -->"

SNIPPET = """```python
import jax
import visgym_jax as vg

env = vg.make("{task}/easy")
state = env.reset(jax.random.key(0))
state, step = env.step(state, env.action({action}))
frame = env.render(state)
```"""


def facts(env: vg.Env) -> dict[str, str]:
    flat = FlatActions(env.actions)
    found = {
        "Version": env.version,
        "Step cap": env.max_steps,
        "Frame": f"`uint8{list(env.frame_shape)}`",
        "Least `resolution`": env.renderer.min_resolution,
        "Kinds of action": len(env.actions),
        "`Action.args`": f"`float32[{env.actions.width}]`",
        "[Discrete actions](../api.md#discrete-actions)": (
            f"{flat.size:,}"
            if flat.is_discrete
            else f"None. A [flat action](../trainers.md#flat-actions) has {flat.size} numbers."
        ),
    }
    if type(env.rules).observe is not vg.Task.observe:
        for name, array in jax.eval_shape(vg.Env.observe, env, env.state_shapes).items():
            found[f'`observe(state)["{name}"]`'] = f"`{array.dtype}{list(array.shape)}`"
    return found


def page(task: str) -> str:
    """The task's page, with that part up to date."""
    envs = [vg.make(f"{task}/{level}") for level in ("easy", "hard")]
    name, usage = next(iter(envs[0].text.usage().items()))
    snippet = SNIPPET.format(task=task, action=", ".join([f'"{name}"', *map(str, usage.example)]))
    easy, hard = map(facts, envs)
    rows = [f"| {fact} | {easy[fact]} | {hard[fact] if hard[fact] != easy[fact] else 'same'} |" for fact in easy]
    part = "\n".join([START, "", snippet, "", "| | Easy | Hard |", "|---|---|---|", *rows, "", END])
    return re.sub(f"{START}.*{END}", lambda _: part, (PAGES / f"{task}.md").read_text(), flags=re.DOTALL)
