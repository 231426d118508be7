import json
import shutil

import pytest
from helpers import make, run
from playwright.sync_api import expect, sync_playwright
from scripted_server import completion, oracle, rehearsed, serving

from visgym_jax.evaluation import page as page_module

pytestmark = pytest.mark.xdist_group("maze_2d")
HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='x'\"> & {{ 7 * 7 }}"


@pytest.fixture
def report(tmp_path):
    env = make("maze_2d/easy")
    good = rehearsed(make(env.id, split="test"), 2, lambda turn: oracle(turn) if turn.steps else HOSTILE)

    def script(request):
        return "stop" if "'#'" in str(request) else completion(good(request), reasoning_content=f"Hm. {HOSTILE}")

    with serving(script) as (flag, url, *_):
        run(
            "eval", env.id, flag, url, "--model", HOSTILE, "--episodes", 2, "--view", "picture,ascii", "--out", tmp_path
        )
    run("report", tmp_path)
    return tmp_path / "report.html"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_viewer_steps_through_episodes_and_text_stays_text(report, page):
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator('td[data-column="Success"]')).to_have_text(["100.0 !", "0.0 !"])
    expect(page.locator('td[data-column="Difference"]')).to_have_text("-100.0")

    expect(page.locator("#reply")).to_have_text(HOSTILE)
    expect(page.locator("#reasoning")).to_have_text(f"Hm. {HOSTILE}")
    expect(page.locator("#view img")).to_have_js_property("naturalWidth", 225)
    first = page.locator("#view img").get_attribute("src")
    page.click("#forward")
    expect(page.locator("#feedback")).to_have_text("The action was carried out.")
    expect(page.locator("#reasoning")).to_contain_text("too soon")
    expect(page.locator("#reply")).not_to_contain_text("too soon")
    before, after = map(int, page.inner_text("#distance").split(" → "))
    assert after == before - 1 and page.locator("#view img").get_attribute("src") == first
    page.keyboard.press("ArrowRight")
    assert page.locator("#view img").get_attribute("src") != first

    page.select_option("#group", index=1)
    page.select_option("#tag", "early_termination")
    expect(page.locator("#episode option")).to_have_count(2)
    expect(page.locator("#view pre")).to_contain_text("#########")
    expect(page.locator("#reasoning")).to_be_hidden()
    assert not problems and len([url for url in requests if not url.startswith("data:")]) == 1


@pytest.mark.slow
def test_large_report_loads_only_what_is_chosen_and_reaches_every_episode(report, page, monkeypatch):
    monkeypatch.setattr(page_module, "_MOST_INSIDE", 1 << 20)
    folder = report.parent / "maze_2d__easy/view=picture"
    episode = json.loads((folder / "seed0.json").read_text())
    for number in range(2, 411):
        (folder / f"seed{number}.json").write_text(
            json.dumps(episode | {"name": f"seed{number}", "instructions": str(number)})
        )
    run("report", report.parent)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator("#reply")).to_have_text(HOSTILE)
    page.fill("#page", "3")
    page.press("#page", "Enter")
    page.select_option("#episode", label="seed410: won")
    expect(page.locator("#instructions")).to_have_text("410")
    assert report.stat().st_size < 30_000 and len([url for url in requests if url.startswith("file:")]) <= 6

    run("report", report.parent, "--episodes-shown", 1)
    assert not list(report.with_name(page_module.PARTS).iterdir())
    page.select_option("#group", index=1)
    expect(page.locator("#problem")).to_contain_text("Keep it beside this page")
