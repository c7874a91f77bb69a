"""What is known or refused before any training."""

import pytest
from support import sentiment, tiny
from support.studies import GRID, HEAD, study

import tokenproof
from tokenproof._study.definition import read_published
from tokenproof._study.models import outline


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tittle = 'x'" + HEAD + GRID, "unknown key 'tittle'"),
        (HEAD.replace("eval =", "evil =") + GRID, "unknown key 'data.toy.evil'"),
        (HEAD + GRID + GRID + "wieght = 1", "Grid 2 .* unknown key 'wieght'"),
        (HEAD + GRID + "small = { limt = 1 }", "unknown key 'limt'"),
        (HEAD + GRID + "small = 3", "`small` must be a table"),
        (HEAD + GRID + "train = { epocs = 1 }", "unknown key 'train.epocs'"),
        (HEAD + GRID + "budget = 0.5", "unknown key 'budget'"),
        (HEAD + GRID + "kind = 'attack'", "Unknown kind"),
        (HEAD + GRID + "weight = []", "'weight' lists nothing"),
        (HEAD + GRID + "weight = [1, -1]", "`weight` cannot be -1"),
        (HEAD + GRID + "seed = 2024-01-01", "`seed` cannot be"),
        (HEAD + GRID + "model = 3", "'model' takes a name"),
        (HEAD + GRID + "data = 'other'", "'data' names 'other'"),
        (HEAD.replace("eval.csv", "gone.csv") + GRID, "gone.csv does not exist"),
        (HEAD.replace('model = "base"', "") + GRID, "lacks the key 'model'"),
        (HEAD + GRID + "model = './gone'", "does not exist"),
        (HEAD + GRID + "model = 'cnn'", "lrp cannot explain this cnn"),
        (HEAD + GRID + "model = 'tiny'\ntrain = false", "until it is trained"),
        (HEAD + GRID.replace("corpus-top", "position"), "top-k does not fit"),
        (HEAD + GRID.replace("lrp", "saliency") + "recipe = 'paper'", "first order"),
        (HEAD + "[[grid]]\nkind = 'perturb'\nsynonyms = 'gone.json'", "'synonyms' names gone.json"),
        (HEAD + "[[grid]]\nkind = 'perturb'\nsearch = 'best'", "Unknown search"),
        ("show = ['pcc']" + HEAD + GRID, "'show' names 'pcc'"),
        ("published = 'eval.csv'" + HEAD + GRID, "column 'text'"),
        (HEAD + GRID + "train = { embeddings = 'gone.txt' }", "'embeddings' names gone.txt"),
        (HEAD + GRID + "tolerance = 0.1\nsteps = 8", "more `steps`"),
        (HEAD + GRID + "new_head = true", "'new_head'"),
        (HEAD, "'grid' is wrong"),
        ("[[grid]", "is not TOML"),
        (HEAD + GRID + f"seed = {list(range(101))}\nweight = {list(range(100))}", "more than 10,000 cells"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_faulty_study_is_refused_whole_with_the_key(home, text, cause):
    with pytest.raises(tokenproof.InputError, match=cause):
        study(home, text)
    assert not (home / "out").exists()


def test_a_dry_run_lists_cells_and_forecasts_more_time_for_more_work(home, run):
    result = study(home, HEAD + GRID.replace("epochs = 1", "epochs = [1, 1000]"), dry_run=True)
    assert [cell.status for cell in result.cells] == ["planned"] * 4
    assert result.cells[0].estimated_seconds < result.cells[1].estimated_seconds
    assert "5 runs are left" in run("study study.toml --out out --dry-run").stdout
    assert not (home / "out").exists()


def test_attention_only_is_forecast_at_the_size_that_it_is_built(home):
    lender = str(home / "base")
    built = tokenproof.train(
        "attention-only", home / "train.csv", out=home / "built", embeddings=lender, epochs=1
    )
    model, _ = tokenproof.load_model(built.out / "model")
    assert outline("attention-only", lender).core.num_parameters() == model.num_parameters()

    grid = "[[grid]]\nkind = 'train'\nmodel = 'attention-only'\n"
    narrow, wide = (study(home, HEAD + grid + more, dry_run=True) for more in ("embeddings = 'base'", ""))
    assert narrow.cells[0].estimated_seconds < wide.cells[0].estimated_seconds


def test_a_grids_own_key_beats_the_shared_train_table(home):
    result = study(home, HEAD + "[[grid]]\nkind = 'train'\nepochs = [1, 2]", dry_run=True)
    assert len(result.cells) == 2


def test_an_overriding_path_starts_here_and_counts_by_content(home, monkeypatch):
    (home / "here").mkdir()
    monkeypatch.chdir(home / "here")
    names = []
    for table in ('{"good": ["fine"]}', '{"good": ["great"]}'):
        (home / "here" / "words.json").write_text(table)
        options = {"override": ["synonyms=['words.json']"], "dry_run": True}
        names.append(study(home, HEAD + "[[grid]]\nkind = 'perturb'", **options).cells[0].name)
    assert names[0] != names[1]


def test_an_adapter_is_planned_by_its_base(home):
    model, _ = tokenproof.load_model(home / "ref" / "model")
    tiny.with_lora(model).save_pretrained(home / "adapter")
    result = study(home, HEAD + GRID + "model = 'adapter'\ntrain = false", dry_run=True)
    assert result.cells[0].estimated_seconds


def test_only_keeps_cells_as_they_are_and_reads_no_other_data(home):
    seeds = GRID.replace('["rank", "top-k"]', '"rank"') + "seed = [1, 2]"

    def kept(*only, more=""):
        cells = study(home, HEAD + GRID + seeds + more, dry_run=True, only=only).cells
        return {cell.name: (cell.settings["loss"], cell.settings.get("seed", 0)) for cell in cells}

    assert list(kept("loss=rank", "seed=[0, 2]").values()) == [("rank", 0), ("rank", 2)]
    assert kept("seed=1").items() < kept().items()
    assert kept("data=toy", more=GRID + "data = 'gone'") == kept()
    with pytest.raises(tokenproof.InputError, match="No cell has loss=top-k and seed=1"):
        kept("loss=top-k", "seed=1")
    with pytest.raises(tokenproof.InputError, match=r"'sead'\. Take it out of `only`"):
        kept("sead=1")


def test_sizes_and_overrides_are_layered(home):
    text = HEAD + "small = { limit = 8, train = { lr = 0.1 } }" + GRID + "small = { epochs = 2 }"

    def first(**options):
        settings = study(home, text, dry_run=True, **options).cells[0].settings
        return settings["limit"], settings["epochs"], settings["train"]

    assert first(size="full") == (64, 1, {"epochs": 4, "lr": 5e-3})
    assert first() == (8, 2, {"epochs": 4, "lr": 0.1})
    assert first(override=["limit=[5, 6]", "train.epochs=1"]) == (5, 2, {"epochs": 1, "lr": 0.1})
    with pytest.raises(tokenproof.InputError, match="No grid takes the key 'budget'"):
        first(override=["budget=0.5"])


@pytest.mark.parametrize(
    ("name", "cells", "published"),
    [
        ("table-1", 2, 2),
        ("table-2", 33, 32),
        ("table-3", 6, 6),
        ("table-4", 17, 16),
        *((f"table-{n}", 16, 16) for n in (5, 6)),
        ("sweeps", 84, 84),
        ("table-15", 16, 16),
        ("robustness", 80, 30),
    ],
)
@pytest.mark.parametrize("size", ["small", "full"])
def test_every_packaged_study_is_possible_and_finds_its_published_figures(
    tmp_path, monkeypatch, name, cells, published, size
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for seed, (data, stem) in enumerate(
        {
            "sst2": "train",
            "imdb": "train",
            "ag_news": "test",
            "mr": "all",
            "yelp": "sample",
            "fake_news": "sample",
        }.items()
    ):
        (tmp_path / data).mkdir()
        sentiment.write_csv(tmp_path / data / f"{stem}.csv", sentiment.rows(10, seed))
    result = tokenproof.study(name, out=tmp_path / "out", data_folder=tmp_path, size=size, dry_run=True)
    assert (len(result.cells), sum(bool(cell.published) for cell in result.cells)) == (cells, published)


def test_published_figures_may_end_each_line_with_a_separator(tmp_path):
    (tmp_path / "a.csv").write_text("goal,percentile,\nposition,95.1,\n")
    (row,) = read_published(tmp_path / "a.csv", ["percentile"], ["goal"])
    assert (row.where, row.figures) == ({"goal": "position"}, {"percentile": 95.1})
