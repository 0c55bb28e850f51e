"""The driver only: without CoreNLP 3.6.0 the real jar cannot parse a caption."""

import shutil
import zipfile

import pytest

from tellapart.core.errors import DependencyError
from tellapart.scoring.metrics.java import spice
from tellapart.scoring.metrics.java.spice import spice_scores
from tests.scoring.metrics.java.fake_java import install_fake_java

# Speaks the jar's file formats, in reverse order. Its score is the share of references repeated.
SCORER = """
    class_path = sys.argv[sys.argv.index("-cp") + 1].split(os.pathsep)
    assert len(class_path) == 3 and all(map(os.path.isfile, class_path))
    with open(sys.argv[sys.argv.index("edu.anu.spice.SpiceScorer") + 1], encoding="ascii") as file:
        images = json.load(file)
    results = [
        {"image_id": i["image_id"], "scores": {"All": {"f": i["refs"].count(i["test"]) / 4}}}
        for i in reversed(images)
    ]
    with open(sys.argv[sys.argv.index("-out") + 1], "w") as file:
        json.dump(results[KEPT], file)
"""


@pytest.fixture
def corenlp(tmp_path, monkeypatch):
    folder = tmp_path / "core nlp"
    folder.mkdir()
    for name in ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"):
        zipfile.ZipFile(folder / name, "w").close()
    monkeypatch.setenv("TELLAPART_CORENLP", str(folder))
    return folder


@pytest.fixture
def use_java(tmp_path, monkeypatch):
    def install(body, **options):
        install_fake_java(tmp_path / "jdk", body, **options)
        monkeypatch.setenv("TELLAPART_SPICE_JAVA_HOME", str(tmp_path / "jdk"))

    return install


def test_scores_come_back_in_the_captions_order(corenlp, use_java):
    use_java(SCORER.replace("KEPT", ":"))
    odd = 'a "café"\n||| 東京'
    scores = spice_scores(["a mug", odd, ""], [["a mug", "a cup"], [odd, odd, "a"], ["a dog"]])
    assert scores.tolist() == [0.25, 0.5, 0.0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (SCORER.replace("KEPT", "1:"), "no score for caption 2"),
        ("pass", "without readable results"),
        ("sys.exit('Error: Could not score')", "Java said: Error: Could not score"),
    ],
    ids=["skips an image", "writes nothing", "dies"],
)
def test_a_failing_jar_gives_no_score(corenlp, use_java, body, message):
    use_java(body)
    with pytest.raises(DependencyError, match=message):
        spice_scores(["a mug", "a cup"], [["a mug"], ["a cup"]])


@pytest.mark.parametrize(("version", "major"), [("17.0.15", 17), ("15", 15), ("1.7.0", 7)])
def test_an_unfit_java_is_named_and_not_run(corenlp, use_java, version, major):
    use_java("sys.exit('ran')", version=version)
    with pytest.raises(DependencyError, match=f"^SPICE needs Java 8 to 14 .* is Java {major}:"):
        spice_scores(["a mug"], [["a mug"]])


def test_names_the_half_of_corenlp_that_is_missing(corenlp, use_java):
    use_java("sys.exit('ran')")
    (corenlp / "stanford-corenlp-3.6.0-models.jar").unlink()
    with pytest.raises(DependencyError, match=r"found no stanford-corenlp-3\.6\.0-models\.jar in "):
        spice_scores(["a mug"], [["a mug"]])


def test_one_error_names_everything_that_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TELLAPART_CORENLP", raising=False)
    monkeypatch.delenv("TELLAPART_SPICE_JAVA_HOME", raising=False)
    monkeypatch.setattr(spice, "packaged_file", lambda _name: None)
    with pytest.raises(DependencyError, match=r"SPICE 1\.0 jar.*CoreNLP 3\.6\.0.*found no java"):
        spice_scores(["a mug"], [["a mug"]])


def test_the_real_jar_runs_until_it_needs_corenlp(java, corenlp, use_java):
    use_java(f"os.execv({shutil.which('java')!r}, ['java', *sys.argv[1:]])")
    with pytest.raises(DependencyError, match=r"ClassNotFoundException: edu\.stanford\.nlp"):
        spice_scores(["a mug"], [["a mug"]])
