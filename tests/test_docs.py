"""The manual's snippets run, and what it points to exists."""

import contextlib
import re
import shlex
import subprocess

import jax
import numpy as np
import pytest
from every_task import assert_one_picture, sampled
from helpers import ROOT, TASKS, one, python, rows, run
from PIL import Image
from samples import TINY
from scripted_server import serving

import visgym_jax as vg
from docs import task_facts
from visgym_jax.registry import option_names

PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
TUTORIAL = "docs/tutorial.md"  # Its snippet loads what its commands have written.
GUIDES = [page for page in PAGES if page.count("/") == 1 and page != TUTORIAL]


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_snippets(text):
    exec("\n".join(blocks("python", text)), names := {})
    return names


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in GUIDES if blocks("python", PAGES[page])])
def test_python_snippets_run(page, tmp_path):
    (tmp_path / "snippets.py").write_text("\n".join(blocks("python", PAGES[page])))
    python("snippets.py", cwd=tmp_path)


@pytest.mark.parametrize("task", sampled(TASKS, ["maze_2d"]))
def test_readmes_loop_plays_any_task_on_new_instances_and_compiles_once(task):
    names = run_snippets(PAGES["README.md"].replace("maze_2d/easy", f"{task}/easy"))
    batch, state, frames = names["batch"], names["state"], names["step"].observation
    assert frames.shape == (1024, 128, 128, 3) and names["advance"]._cache_size() == 1
    assert_one_picture(task, frames[-1], batch.env.render(one(state.episodes, -1)))
    first, _ = batch.reset(jax.random.key(0))
    assert state.counts.min() == 6 and np.mean(np.array(rows(first.episodes)) != rows(state.episodes)) > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_tasks_page_has_its_present_facts_and_an_animation(task):
    assert task_facts.page(task) == PAGES[f"docs/tasks/{task}.md"], "Run make pictures."
    assert Image.open(ROOT / f"docs/pictures/{task}.webp").n_frames > 1


@pytest.mark.parametrize("task", sampled(TASKS, ["maze_2d"]))
def test_tasks_snippet_takes_a_well_formed_action(task):
    names = run_snippets(text := PAGES[f"docs/tasks/{task}.md"])
    assert names["step"].outcome in (vg.Outcome.OK, vg.Outcome.ILLEGAL)
    assert f"| Frame | `{names['frame'].dtype}{list(names['frame'].shape)}` |" in text


@pytest.mark.slow
@pytest.mark.parametrize("example, words", [("own_task.py", "red mark"), ("own_loop.py", "Went on from step 2")])
def test_examples_run(example, words, tmp_path):
    assert words in python(str(ROOT / "examples" / example), cwd=tmp_path)


@pytest.mark.slow
def test_the_trainer_in_one_scan_runs(tmp_path):
    assert "Seed 1 wins" in python(str(ROOT / "examples/one_scan.py"), "--seeds=2", "--updates=2", cwd=tmp_path)


@pytest.mark.slow
def test_level_replay_runs(tmp_path):
    assert "Round 3: " in python(str(ROOT / "examples/level_replay.py"), "--rounds", "3", cwd=tmp_path)


@pytest.mark.slow
def test_commands_run_when_cut_short(tmp_path):
    """In order, in one folder, since some read what others wrote. The last of a repeated flag counts."""
    text = "\n".join(block for text in PAGES.values() for block in blocks("sh", text)) + (ROOT / "Makefile").read_text()
    commands = dict.fromkeys(re.findall(r"^(?:visgym-jax|\t\S+visgym-jax(?= rollout)) (.*)", text, re.MULTILINE))
    commands = [command for command in commands if "--import" not in command]  # See test_own_tasks.py.
    with contextlib.chdir(tmp_path), serving(lambda _: "stop()") as server:
        cuts = {
            "eval": ["--episodes", 1],
            "demos": ["--episodes", 2, "--workers", 1],
            "train": ["--steps", 8, *(f"--set={x}" for x in TINY)],
            "rollout": ["--num-envs", 7],
            "report": [],
            "check": ["maze_2d/easy", "--option", "resolution=36", "--seconds", 0.01],
        }
        # The server never ends, so test_serve.py runs it.
        assert {command.split()[0] for command in commands} == {*cuts, "serve"}
        for name, *args in (shlex.split(command) for command in commands if not command.startswith("serve")):
            args = [re.sub(r"^all\b", "maze_2d", arg) for arg in args]
            result = run(name, *args, *cuts[name], *server * (name == "eval" and "--player" not in args))
            assert result.exit_code == 0, result.stderr
    assert "of 256 mazes" in python("-c", *blocks("python", PAGES[TUTORIAL]), cwd=tmp_path)


def test_make_has_each_target_that_is_named():
    targets = {name for text in PAGES.values() for name in re.findall(r"(?:`|^)make ([\w-]+)", text, re.MULTILINE)}
    assert {"demo", "test"} <= targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", TASKS)
def test_every_option_is_described(name):
    own = PAGES[f"docs/tasks/{name}.md"]
    kin = [PAGES[f"docs/tasks/{page}"] for page in re.findall(r"\]\((\w+\.md)", own)]
    text = "".join([own, *kin, PAGES["docs/api.md"], PAGES["docs/data.md"]])
    assert [option for option in option_names(f"{name}/easy") if f"`{option}`" not in text] == []
