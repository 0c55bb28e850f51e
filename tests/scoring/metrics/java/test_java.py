import os

import pytest

from tellapart.core.errors import DependencyError
from tellapart.scoring.metrics.java.running import java_version, run_java
from tests.scoring.metrics.java.fake_java import install_fake_java


def run(tmp_path, body, patience=60, **options):
    java = install_fake_java(tmp_path, body)
    return run_java(str(java), [], name="Scorer", patience=patience, **options)


@pytest.mark.parametrize(("text", "major"), [("1.8.0_412", 8), ("11.0.2", 11), ("21-ea", 21)])
def test_reads_both_styles_of_version(tmp_path, text, major):
    assert java_version(str(install_fake_java(tmp_path, "", version=text))) == major


def test_a_program_that_is_not_java_is_an_error(tmp_path):
    with pytest.raises(DependencyError, match="names no version"):
        java_version(str(install_fake_java(tmp_path, "", version="")))


def test_streams_larger_than_any_pipe_do_not_block(tmp_path):
    body = """
        sys.stderr.write("x" * 2**20)
        sys.stdout.buffer.write(sys.stdin.buffer.read())
    """
    counted = []
    output, _ = run(tmp_path, body, lines=["café " * 20] * 10_000, advance=counted.append)
    assert output.splitlines() == ["café " * 20] * 10_000
    assert sum(counted) == 10_000


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "sys.exit('OutOfMemoryError\\n\\tat a.b(C.java)')",
            "status 1. Java said: OutOf[a-zA-Z]+$",
        ),
        ("print('No room for the heap'); sys.exit(3)", "status 3. Java said: No room"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
    ],
)
def test_a_dying_child_is_an_error_with_its_reason(tmp_path, body, message):
    with pytest.raises(DependencyError, match=message):
        run(tmp_path, body, lines=["never read"] * 100_000)


def test_a_silent_child_is_stopped(tmp_path):
    with pytest.raises(DependencyError, match="Scorer gave no answer"):
        run(tmp_path, "time.sleep(600)", patience=0.3)


def test_an_interrupt_leaves_no_child_behind(tmp_path):
    def interrupt(_lines):
        raise KeyboardInterrupt

    body = f"""
        with open({str(tmp_path / "pid")!r}, "w") as file:
            file.write(str(os.getpid()))
        print("started", flush=True)
        time.sleep(600)
    """
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, body, advance=interrupt)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_java_that_cannot_start_is_an_error(tmp_path):
    with pytest.raises(DependencyError, match="Cannot run Scorer"):
        run_java(str(tmp_path / "gone"), [], name="Scorer", patience=60)
