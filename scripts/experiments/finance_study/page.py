"""Fills page.md with tables of the results."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean, stdev
from string import Template

from . import chapter
from .findings import NOISE, SEEN, UNSEEN, Finding, best_threshold, findings
from .recipes import Recipe
from .study import TESTS, Result

CONFIGS = ("lowercased", "cased")
TITLES = {
    "words": "Word CRF",
    "substitution": "Word CRF, substitution at 0.5",
    "deletion": "Word CRF, deletion at 0.5",
    "deletion_bioes": "Word CRF, deletion at 0.5, BIOES",
    "softmax_unconstrained": "Encoder softmax, unconstrained",
    "softmax": "Encoder softmax",
    "encoder_unconstrained": "Encoder CRF, unconstrained",
    "encoder": "Encoder CRF",
    "encoder_unknown": "Encoder CRF, unknown reading",
    "both": "Words and encoder",
    "both_unknown": "Words and encoder, unknown reading",
    "headline_own": "Words and encoder, deletion at 0.5",
    "headline": "**Headline**: the same, unknown reading",
    "headline_tight": "Headline at `l2=1`",
    "capitalization": "Word CRF with capitalisation",
}
CHANGES = {
    "headline": "The headline tagger",
    "affixes": "**A**: word features keep a new word's affixes, as in the chapter",
    "unconstrained": "A, without constraints; the chapter trains without them",
    "tight": "A, at `l2=1`: the chapter's prior on transitions, and a narrower one on states",
    "unknown_names": "A, pretrained with 2 in 7 held-out name words as `[UNK]`, as in the chapter",
    "singletons": "A, and words that `train` shows once are `[UNK]` too, even in training",
    "only_names": "A, but new ordinary words stay readable, which takes the gold labels",
}
MAIN_COLUMNS = {
    "Seen F1": (SEEN, "f1"),
    "Unseen F1": (UNSEEN, "f1"),
    "Unseen ORG F1": (UNSEEN, "org_f1"),
}


def write_page(results: Result, path: Path) -> None:
    lowercased, tested = results["lowercased"], findings(results)
    page = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8")).substitute(
        results["scale"] | _gap_figures(results["gap"]),
        minutes=round(results["seconds"] / 60),
        processor=results["processor"],
        noise=NOISE,
        best=_winners({config: results[config]["best"] for config in CONFIGS}),
        blind_best=_winners({config: results[config]["blind"]["best"] for config in CONFIGS}),
        exposure=_exposure_table(lowercased),
        failed=_findings_table(f for f in tested if not f.holds),
        held=_findings_table(f for f in tested if f.holds),
        taggers=_taggers_table(results),
        invalid=_invalid_table(lowercased["taggers"]),
        sweep=_sweep_table(lowercased["sweep"]),
        decoding=_decoding_table(lowercased["taggers"]),
        finetuned=_finetuned_table(lowercased["finetuned"], lowercased["taggers"]),
        finetuned_verdict=" ".join(_heads_verdict(lowercased["finetuned"], s) for s in TESTS),
    )
    path.write_text(page, encoding="utf-8")


def _table(header: Iterable[str], rows: Iterable[Sequence[str]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _beside(ours: Result, theirs: Result, split: str, figure: str, style: str = ".3f") -> str:
    """Our figure, and in brackets the chapter's if it gives one."""
    given = theirs.get(split, {}).get(figure)
    return f"{ours[split][figure]:{style}}" + ("" if given is None else f" ({given:{style}})")


def _gap_figures(gap: Result) -> Result:
    rows = []
    for name, change in gap["changes"].items():
        precision, recall, f1 = (
            [draw[figure] for draw in change["draws"]] for figure in ("precision", "recall", "f1")
        )
        means = (f"{mean(values):.3f}" for values in (precision, recall))
        rows.append([CHANGES[name], *means, f"{mean(f1):.3f} ± {stdev(f1):.3f}"])
    figures = gap["errors"] | {f"tutored_{name}": value for name, value in gap["tutored"].items()}
    return {name: f"{v:.3f}" if "f1" in name else f"{v:,}" for name, v in figures.items()} | {
        "changes": _table(["Tagger", "Precision", "Recall", "Unseen F1"], rows),
        "gap_minutes": round(gap["seconds"] / 60),
    }


def _winners(by_config: Result) -> str:
    verdicts = "\n".join(_best_verdict(config, best) for config, best in by_config.items())
    return f"{_best_table(by_config)}\n\n{verdicts}"


def _exposure_table(results: Result) -> str:
    splits = ("validation", UNSEEN)
    encoders = {"All of `unlabeled`": results, "Blind": results["blind"]}
    rows = [
        [title, *("{in_vocabulary} of {new}".format(**part["pretraining"][s]) for s in splits)]
        for title, part in encoders.items()
    ]
    return _table(["Pretraining", *(f"`{split}`" for split in splits)], rows)


def _best_table(by_config: Result) -> str:
    def cells(tagger: Result) -> list[str]:
        return [f"{tagger[split][figure]:.3f}" for split, figure in MAIN_COLUMNS.values()]

    rows = [["The chapter's headline tagger", "", *cells(chapter.TAGGERS["headline"])]]
    for config, best in by_config.items():
        title = f"`{config}`, best of {best['candidates']}"
        rows.append([title, f"{best['validation']['f1']:.3f}", *cells(best)])
    return _table(["Tagger", "Validation F1", *MAIN_COLUMNS], rows)


def _best_verdict(config: str, best: Result) -> str:
    theirs = chapter.TAGGERS["headline"][UNSEEN]
    f1, org_f1 = (
        f"{abs(gap):.3f} {'below' if gap < 0 else 'above'}"
        for gap in (round(best[UNSEEN][figure], 3) - theirs[figure] for figure in ("f1", "org_f1"))
    )
    return (
        f"- `{config}` is {f1} the chapter in unseen F1, and {org_f1} it in ORG F1.\n"
        f"  Its options: {_changed_options(best['recipe'])}."
    )


def _changed_options(recipe: Result) -> str:
    word_crf = asdict(Recipe())
    changes = (f"`{name}={value!r}`" for name, value in recipe.items() if value != word_crf[name])
    return ", ".join(changes) or "the word CRF's"


def _findings_table(tested: Iterable[Finding]) -> str:
    rows = [[finding.claim, finding.evidence] for finding in tested]
    return _table(["The chapter's finding", "Here"], rows) if rows else "None."


def _taggers_table(results: Result) -> str:
    rows = []
    for config in CONFIGS:
        for name, ours in results[config]["taggers"].items():
            title = TITLES[name] + (", `cased`" if config == "cased" else "")
            # The chapter's text is cased only for its capitalisation feature.
            comparable = config == "lowercased" or name == "capitalization"
            theirs = chapter.TAGGERS.get(name, {}) if comparable else {}
            rows.append([title, *(_beside(ours, theirs, *c) for c in MAIN_COLUMNS.values())])
    return _table(["Tagger", *MAIN_COLUMNS], rows)


def _invalid_table(taggers: Result) -> str:
    rows = [
        [TITLES[name]]
        + [_beside(ours, chapter.TAGGERS.get(name, {}), s, "invalid", ".1%") for s in TESTS]
        for name, ours in taggers.items()
        if "invalid" in ours[SEEN]
    ]
    return _table(["Sentences with invalid tags", "Seen", "Unseen"], rows)


def _sweep_table(sweep: Result) -> str:
    columns = {
        "Seen precision": (SEEN, "precision"),
        "Unseen recall": (UNSEEN, "recall"),
        "Unseen F1": (UNSEEN, "f1"),
    }
    rows = [
        [mode.capitalize(), rate]
        + [_beside(ours, chapter.SWEEP[mode].get(rate, {}), *c) for c in columns.values()]
        for mode, by_rate in sweep.items()
        for rate, ours in by_rate.items()
    ]
    return _table(["Mode", "Rate", *columns], rows)


def _decoding_table(taggers: Result) -> str:
    rows = []
    for name in ("substitution", "headline"):
        theirs = chapter.TAGGERS[name]
        for split in TESTS:
            result = taggers[name][split]
            ours = {split: result | {"best_threshold": best_threshold(result)}}
            scores = [_beside(ours, theirs, split, f) for f in ("f1", "f1_decoded", "f_star")]
            peak = _beside(ours, theirs, split, "best_threshold", ".2f")
            rows.append([name.capitalize(), f"`{split}`", *scores, peak])
    return _table(["Tagger", "Test", "Viterbi", "F1 decoder", "F\\*", "Best threshold"], rows)


def _finetuned_table(finetuned: Result, frozen: Result) -> str:
    def summary(runs: Sequence[Result], split: str, figure: str) -> str:
        values = [run[split][figure] for run in runs]
        return f"{mean(values):.3f} ± {stdev(values):.3f}"

    rows = [
        [title, *(summary(finetuned[head], *column) for column in MAIN_COLUMNS.values())]
        for head, title in (("crf", "CRF, fine-tuned"), ("softmax", "Softmax, fine-tuned"))
    ]
    rows += [
        [title, *(_beside(frozen[name], {}, *column) for column in MAIN_COLUMNS.values())]
        for name, title in (("encoder", "CRF, frozen"), ("softmax", "Softmax, frozen"))
    ]
    return _table(["Head", *MAIN_COLUMNS], rows)


def _heads_verdict(finetuned: Result, split: str) -> str:
    pairs = zip(finetuned["crf"], finetuned["softmax"], strict=True)
    gains = [crf[split]["f1"] - softmax[split]["f1"] for crf, softmax in pairs]
    return (
        f"On `{split}` the CRF is ahead with {sum(gain > 0 for gain in gains)} of {len(gains)} "
        f"seeds, and its mean F1 differs by {mean(gains):+.3f}."
    )
