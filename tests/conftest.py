import gc
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings
from matplotlib.figure import Figure

import dissensus
from dissensus.cli import main
from dissensus.cli.parameters import keywords
from dissensus.data.corpora import SAMPLES

from support.mock_hub import MockHub
from support.stored import StoredRun

SAVEFIG = Figure.savefig

hypothesis_settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis_settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["DISSENSUS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def without_a_runs_charts(request):
    """They take half of a small run's time, so only modules marked `charts` draw them."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("charts"):
            for chart in ("triage", "calibration", "precision_recall", "learning_curves"):
                patch.setattr(f"dissensus.experiments.compare.charts.{chart}", lambda _: [])
        yield


@pytest.fixture(scope="session", autouse=True)
def without_rendering():
    """Turning a figure into SVG or PDF is slow. A test that reads one asks for `rendering`."""

    def blank(figure, file, **options):
        if isinstance(file, Path):
            file.touch()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", blank)
        # Each Trainer would search every installed package for callbacks.
        connector = "pytorch_lightning.trainer.connectors.callback_connector"
        patch.setattr(f"{connector}._load_external_callbacks", lambda group: [])
        yield


@pytest.fixture
def rendering(monkeypatch):
    monkeypatch.setattr(Figure, "savefig", SAVEFIG)


@pytest.fixture(autouse=True)
def quick_collections():
    """Each run collects its garbage, which need not search the libraries' objects again."""
    gc.freeze()


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds the real pcl/ and lewidi/."""
    if not os.environ.get("DISSENSUS_CORPORA"):
        pytest.skip("DISSENSUS_CORPORA is not set")
    return Path(os.environ["DISSENSUS_CORPORA"])


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Saves a small encoder of a family, with random weights and the samples' words."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    files = (SAMPLES / "pcl" / "dontpatronizeme_pcl.tsv", SAMPLES / "votes" / "votes.csv")
    text = " ".join(file.read_text(encoding="utf-8") for file in files).lower()
    letters = sorted(set(text) - set(" \t\n"))
    pieces = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    pieces += sorted(set(re.findall(r"[a-z]{2,}", text)))

    def make(family="bert", layers=2, seed=0):
        folder = tmp_path_factory.mktemp(family)
        own = {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
        if family == "modernbert":  # so that the window matters, and attention is not uniform
            own |= {"local_attention": 8, "initializer_range": 0.2}
        if family in ("qwen3", "gemma3_text", "eurobert"):
            own |= {"num_key_value_heads": 1, "head_dim": 16}
        config = AutoConfig.for_model(
            family,
            vocab_size=len(pieces),
            hidden_size=32,
            num_hidden_layers=layers,
            num_attention_heads=2,
            max_position_embeddings=66,
            pad_token_id=1,
            **own,
        )
        torch.manual_seed(seed)
        AutoModel.from_config(config).save_pretrained(folder)
        BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny(make_encoder):
    return make_encoder()


@pytest.fixture(scope="session")
def decoder(tiny, tmp_path_factory):
    """A small language model with random weights."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    folder, tokenizer = tmp_path_factory.mktemp("decoder"), AutoTokenizer.from_pretrained(tiny)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = AutoConfig.for_model("llama", vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(tiny):
    """Arguments that make any run take a second or so."""
    return [
        f"encoder.name={tiny}",
        "trainer.max_epochs=1",
        "trainer.accelerator=cpu",
        "trainer.precision=32",
    ]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on loopback, which this process uses in place of the real one, with an empty cache."""
    with MockHub(tmp_path / "hub") as mock:
        mock.replace_the_hub(monkeypatch)
        yield mock


def run_of(*arguments):
    return StoredRun(dissensus.train(**keywords(list(arguments))).folder)


@pytest.fixture
def train(quick, tmp_path):
    return lambda *more: run_of(*quick, f"out={tmp_path / 'runs'}", *more)


@pytest.fixture(scope="session")
def trained(quick, tmp_path_factory):
    """Like `train`, but each run is shared by all the tests, which must not change it."""
    out = tmp_path_factory.mktemp("shared")
    return lambda *more: run_of(*quick, f"out={out}", *more)


@pytest.fixture
def cli(capsys):
    """Runs a command, checks its exit code, and returns what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert (stopped.value.code or 0) == code, printed.err
        return printed

    return run


@pytest.fixture
def plain_tagger(monkeypatch):
    """A stand-in for spaCy's English model: its tokens, lower-case lemmas and a few tags."""
    import spacy

    from dissensus.baselines.constituents import selection

    def tag(text):
        doc = blank(text)
        for token in doc:
            token.lemma_ = token.lower_
            token.pos_ = {"the": "DET", "a": "DET", "to": "ADP"}.get(token.lower_, "NOUN")
        return doc

    blank = spacy.blank("en")
    monkeypatch.setattr(selection, "tagger", lambda: tag)
