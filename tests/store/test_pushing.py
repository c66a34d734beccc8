import json

import pytest
import safetensors.torch
from hub_server import Repo, loopback_hub
from huggingface_hub import HfApi, ModelCard, constants, hf_hub_url

from hf_hierzs import fit
from hf_hierzs.classifier import Classifier

REPO = "tester/shops"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on the loopback address, which the real client of this process pushes to."""
    with loopback_hub(tmp_path) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        # Transformers keeps a client with the address of the first Hub that it met.
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        assert HfApi().endpoint == hub.url and hf_hub_url(REPO, "README.md").startswith(hub.url)
        yield hub


@pytest.fixture(scope="module")
def plain(tiny_embedding, shops):
    return Classifier.load(tiny_embedding, taxonomy=shops)


@pytest.fixture(scope="module")
def fitted(plain):
    return fit(plain, [("good bread", ["Bakeries"]), ("fish and rice", ["Sushi"]), ("a novel", ["Books"])])


def size_of_weights(hub):
    return sum(tensor.numel() for tensor in safetensors.torch.load(hub.files(REPO)["model.safetensors"]).values())


def test_a_fitted_model_is_private_and_a_plain_one_need_not_be(hub, plain, fitted):
    fitted.push_to_hub(REPO)
    plain.push_to_hub("tester/plain")
    assert {name: repo.private for (_, name), repo in hub.repos.items()} == {REPO: True, "tester/plain": False}


@pytest.mark.parametrize(("model", "private"), [("fitted", None), ("fitted", True), ("plain", True)])
def test_nothing_private_is_sent_to_a_public_repository(hub, request, model, private):
    hub.repos["model", REPO] = Repo(REPO, private=False)
    with pytest.raises(ValueError, match="is public, so nothing was sent"):
        request.getfixturevalue(model).push_to_hub(REPO, private=private)
    assert not hub.files(REPO) and not hub.blobs


def test_publishing_leaves_out_the_single_examples_and_says_so(hub, fitted):
    fitted.push_to_hub(REPO)
    whole = size_of_weights(hub)
    hub.repos.clear()
    with pytest.warns(UserWarning, match="public model leaves out"):
        fitted.push_to_hub(REPO, private=False)
    assert not hub.repos["model", REPO].private and size_of_weights(hub) < whole


def test_a_card_is_replaced_until_a_person_edits_it(hub, plain):
    plain.push_to_hub(REPO)
    plain.push_to_hub(REPO, tags=["retail"], license="mit")
    card = ModelCard(hub.files(REPO)["README.md"].decode())
    assert "retail" in card.data.tags and card.data.license == "mit"
    for readme in (hub.files(REPO)["README.md"].replace(b"mit", b"other"), b"My notes"):
        hub.repos["model", REPO].files["README.md"] = readme
        with pytest.warns(UserWarning, match="was kept"):
            plain.push_to_hub(REPO)
        assert hub.files(REPO)["README.md"] == readme


def test_saving_can_push_too(hub, plain, tmp_path):
    plain.save_pretrained(tmp_path / "shops", push_to_hub=True, private=True, safe_serialization=True)
    assert hub.repos["model", REPO].private
    assert hub.files(REPO)["model.safetensors"] == (tmp_path / "shops" / "model.safetensors").read_bytes()


def test_a_stale_adapter_goes_and_other_files_stay(hub, plain):
    hub.repos["model", REPO] = Repo(REPO, False, {"adapter_config.json": b"{}", "notes.txt": b"mine"})
    plain.push_to_hub(REPO)
    files = hub.files(REPO)
    assert "adapter_config.json" not in files and "notes.txt" in files and "hierzs" in json.loads(files["config.json"])


def test_a_branch_is_made_but_not_for_a_pull_request(hub, plain, monkeypatch):
    branches = []
    monkeypatch.setattr(HfApi, "create_branch", lambda *_, branch, **__: branches.append(branch))
    monkeypatch.setattr(HfApi, "upload_folder", lambda *_, revision, **__: revision)
    assert [plain.push_to_hub(REPO, revision=name) for name in ("refs/pr/1", "trial")] == ["refs/pr/1", "trial"]
    assert branches == ["trial"]


def test_a_mistyped_push_argument_makes_no_repository(hub, plain):
    with pytest.raises(TypeError, match="no argument 'tag'"):
        plain.push_to_hub(REPO, tag="retail")
    assert not hub.repos
