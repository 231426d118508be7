"""A summary as tables of text, for the terminal and the page."""

from typing import Any, NamedTuple

from visgym_jax.evaluation import paper


class Table(NamedTuple):
    title: str
    note: str
    rows: list[dict[str, str]]


def tables(summary: dict[str, Any]) -> list[Table]:
    rows = summary["rows"]
    varied = [name for name in ("player", "condition") if len({row[name] for row in rows}) > 1]
    mixed = {x["task"] for x in rows for y in rows if x["task"] == y["task"] and x["task_version"] != y["task_version"]}

    def names(row: dict[str, Any]) -> dict[str, str]:
        task = row.get("task") or f"mean of {row['tasks']}, {row['level']}"
        task += " *" * (row.get("task") in mixed)
        return {"Task": task, **{name.capitalize(): row[name] for name in varied}}

    shares = ", ".join(f"{share:.0%}" for share in paper.MODE_SHARES.values())
    lost = [row for row in rows if row["won"] < row["episodes"]]
    found = [
        Table(
            "Success",
            "Per cent, with 95% intervals. While episodes are unscored, there are only bounds, which count them as "
            "lost and as won. The floor is what the best player that we found wins from the same text, with no "
            "picture, and ! marks a score whose interval does not clear it. A floor with ~ was measured with the "
            "preset's own options and data. Episodes that outgrew the server's limits are lost. Steps include the "
            "stop.",
            [names(row) | _success(row) for row in rows + summary["means"]],
        ),
        Table(
            "Versions",
            "The tasks with * were played in different versions, so their scores do not compare.",
            [
                names(row) | {"Version": str(row["task_version"] or "not recorded")}
                for row in rows
                if row["task"] in mixed
            ],
        ),
        Table(
            "With several tries",
            "Per cent of instances on which at least one of k tries wins.",
            [names(row) | _pass_at(row, rows) for row in rows if row["samples"] > 1 and row["pass_at"]],
        ),
        Table(
            "Tokens",
            "As the server counted them, in scored episodes. Cut off is the replies that reached their limit.",
            [names(row) | _tokens(row) for row in rows if row["prompt_tokens"] or row["completion_tokens"]],
        ),
        Table(
            "Between players",
            "Points of success over the other player, on the same instances.",
            [names(row) | {"Against": row["against"]} | _difference(row) for row in summary["comparisons"]],
        ),
        Table(
            "Ablations",
            "Points of success gained by changing one knob, on the same instances.",
            [names(row) | _ablation(row) for row in summary["ablations"]],
        ),
        Table(
            "Failure modes",
            "Per cent of lost episodes, by rule; one may have several. Unparsable is of all replies. The paper's judge "
            f"model found {shares}, and the rules are not calibrated against it.",
            [names(row) | _modes(row) for row in lost],
        ),
        Table(
            "The judge's labels",
            f"Per cent of judged episodes, model-labelled by {summary['judge']}.",
            [names(row) | _judged(row) for row in lost if summary["judge"]],
        ),
        Table(
            "Errors",
            "Run the same evaluation again to go on with these episodes.",
            [
                names(row) | {"Episodes": str(n), "Error": text}
                for row in rows
                for text, n in row["error_messages"].items()
            ],
        ),
        Table("Not played", "", [{"Task": task, "Player": player} for player, task in summary["not_played"]]),
        Table(
            "Beside the paper",
            "Its figures were measured on the reference's prompts and pictures, so none compares exactly. The last "
            "column has what else differs.",
            [names(row) | _beside_paper(row) for row in rows if row["paper"]],
        ),
    ]
    return [table for table in found if table.rows]


def _percent(count: float | None, total: float = 1) -> str:
    return "" if count is None or not total else f"{100 * count / total:.1f}"


def _span(interval: list[float] | None) -> str:
    return " to ".join(map(_percent, interval or ()))


def _score(row: dict[str, Any]) -> str:
    return _span(row["bounds"]) if row["success"] is None else _percent(row["success"])


def _success(row: dict[str, Any]) -> dict[str, str]:
    unscored = row.get("errors", 0) + row.get("missing", 0)
    median, excess = row.get("median_steps"), row.get("mean_steps_over_optimal")
    return {
        "Success": _score(row) + " !" * (row["clears_floor"] is False),
        "Interval": _span(row["interval"]),
        "Floor": "~" * (row["floor_from"] == "other options" and row["floor"] is not None) + _percent(row["floor"]),
        "Won": f"{row['won']}/{row['episodes'] + unscored}" if "won" in row else "",
        "Outgrew": str(row.get("outgrew", "")),
        "Unscored": str(unscored) if "won" in row else "",
        "Median steps": "" if median is None else f"{median:g}",
        "Over optimal": "" if excess is None else f"{excess:.1f}",
    }


def _pass_at(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, str]:
    tries = sorted({k for each in rows for k in each["pass_at"] or ()}, key=int)
    return {f"pass@{k}": _percent(row["pass_at"].get(k)) for k in tries}


def _tokens(row: dict[str, Any]) -> dict[str, str]:
    read, written = row["prompt_tokens"], row["completion_tokens"]
    each = f"{(read + written) / row['episodes']:,.0f}"
    return {"Read": f"{read:,}", "Written": f"{written:,}", "In an episode": each, "Cut off": str(row["cut_off"])}


def _difference(row: dict[str, Any]) -> dict[str, str]:
    ends = " to ".join(f"{100 * end:+.1f}" for end in dict.fromkeys(row["bounds"]))
    return {"Difference": ends, "Interval": _span(row["interval"]), "Pairs": str(row["pairs"])}


def _ablation(row: dict[str, Any]) -> dict[str, str]:
    return {"Change": f"{row['knob']}: {row['from']} to {row['to']}"} | _difference(row)


def _shares(counts: dict[str, int], total: int) -> dict[str, str]:
    return {name.replace("_", " ").capitalize(): _percent(count, total) for name, count in counts.items()}


def _modes(row: dict[str, Any]) -> dict[str, str]:
    lost, outcomes = row["episodes"] - row["won"], row["outcomes"]
    early = {"early_yet_winnable": row["early_stops_still_winnable"]}
    unparsable = {"Unparsable": _percent(outcomes.get("unparsable", 0), sum(outcomes.values()))}
    return {"Lost": str(lost)} | _shares(row["failure_modes"] | early, lost) | unparsable


def _judged(row: dict[str, Any]) -> dict[str, str]:
    return {"Judged": f"{row['judged']}/{row['episodes'] - row['won']}"} | _shares(row["judge_labels"], row["judged"])


def _beside_paper(row: dict[str, Any]) -> dict[str, str]:
    theirs = {model: f"{figure:.1f}" for model, figure in row["paper"].items()}
    return {"Here": _score(row), **theirs, "Differs in": ", ".join(row["not_comparable"])}
