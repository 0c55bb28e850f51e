import json
import shutil
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import torch
import transformers
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file
from tokenizers.processors import TemplateProcessing

from tellapart import DependencyError, ModelError
from tellapart.models.listeners.clip import ClipLike
from tellapart.models.pretrained.hub import ModelRef
from tests import tiny_models

COMMIT = "b" * 40


@pytest.fixture
def downloaded(tiny, tmp_path, monkeypatch):
    """The model us/tiny, as the hub's client leaves its branch `old`."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--us--tiny"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "old").write_text(COMMIT)
    return shutil.copytree(tiny("siglip"), repository / "snapshots" / COMMIT)


def test_a_name_may_hold_a_revision(downloaded):
    assert ModelRef.find("us/tiny@old") == ModelRef("us/tiny", COMMIT)


def test_the_hub_is_asked_only_until_the_files_are_here(downloaded, monkeypatch):
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda place, **_: place)
    source = ModelRef("us/tiny", COMMIT)
    assert [source.load("AutoTokenizer") for _ in range(2)] == ["us/tiny", str(downloaded)]
    (downloaded / "tokenizer.json").unlink()
    assert source.load("AutoTokenizer") == "us/tiny"


class GatedHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def gated_hub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), GatedHub) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        address, usual = f"http://127.0.0.1:{server.server_port}", constants.ENDPOINT
        files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(usual, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield
        server.shutdown()


def test_what_is_here_spares_asking_for_a_missing_file(downloaded, monkeypatch):
    settings = ModelRef.find(str(downloaded)).image_preprocessing()
    (downloaded / "preprocessor_config.json").unlink(missing_ok=True)
    (downloaded / "processor_config.json").write_text(json.dumps({"image_processor": settings}))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("asked"))
    assert ModelRef("us/tiny", COMMIT).image_preprocessing() == settings


def test_no_kernel_from_the_hub_is_run(downloaded):
    assert ModelRef.find(str(downloaded)).load_model().use_kernels is False


def test_a_gated_model_names_the_licence_and_the_login(downloaded, gated_hub):
    message = r"us/tiny is gated\. Accept its licence at \S+/us/tiny, .*`hf auth login`"
    with pytest.raises(ModelError, match=message):
        ModelRef.find("us/tiny")


def test_so_does_one_whose_weights_alone_are_gated(downloaded, monkeypatch):
    def refuse(*_, **__):
        raise OSError("as transformers words it") from GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", refuse)
    with pytest.raises(ModelError, match="Accept its licence"):
        ModelRef("us/tiny", COMMIT).load_model()


def test_missing_weights_are_not_made_up(downloaded):
    weights = load_file(downloaded / "model.safetensors")
    kept = {name: weight.clone() for name, weight in weights.items() if "vision" not in name}
    save_file(kept, downloaded / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks weights .* vision_model"):
        ModelRef.find(str(downloaded)).load_model()


def test_pickled_weights_are_refused(downloaded):
    torch.save(load_file(downloaded / "model.safetensors"), downloaded / "pytorch_model.bin")
    (downloaded / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="as safetensors"):
        ModelRef.find(str(downloaded)).load_model()


@pytest.mark.skipif(transformers.utils.is_torchvision_available(), reason="needs its absence")
def test_a_package_that_a_processor_needs_is_named(tmp_path):
    tiny_models.tokenizer().save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "qwen2_vl"}')
    classes = {"image_processor_type": "Qwen2VLImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(classes))
    with pytest.raises(DependencyError, match=r"(?i)torchvision"):
        ModelRef.find(str(tmp_path)).load("AutoProcessor")


@pytest.mark.parametrize("family", ["CLIP", "ChineseCLIP"])
def test_a_text_tower_does_not_read_padding(family, tmp_path):
    words, captions = tiny_models.tokenizer(), ["a mug", "a red vase beside a green apple"]
    # CLIP reads its output at the end token. Given the id 2, it reads the highest id instead.
    # CLIP never looks ahead, so only padding on the left could reach it.
    words.padding_side = words.init_kwargs["padding_side"] = "left"
    words.backend_tokenizer.post_processor = TemplateProcessing(
        single="<s> $A <eos>", special_tokens=[("<s>", 1), ("<eos>", 3)]
    )
    config = getattr(transformers, f"{family}Config")(
        vision_config=tiny_models.VISION,
        text_config=tiny_models.text_settings(words) | {"eos_token_id": 3},
    )
    model = getattr(transformers, f"{family}Model")(config).eval()
    for part in model, words, transformers.CLIPImageProcessorPil():
        part.save_pretrained(tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).padding_side == "left"
    alone = [model.get_text_features(**words([text], return_tensors="pt")) for text in captions]
    expected = torch.nn.functional.normalize(torch.cat([one.pooler_output for one in alone]))
    listener = ClipLike(str(tmp_path), 1, torch.device("cpu"))
    torch.testing.assert_close(listener.embed_now(captions), expected)
