"""Runs the examples in README.md and docs/*.md, from the root of the repository.

A ```console block is commands, each followed by what it prints:

    $ podplan what-if -f examples/payments.yaml \\
        "drain worker"
    Cluster: built-in ...
    ...
    Pods: 1 lost, 4 Pending.
    [exit 1]

- A line of `...` stands for any number of lines, and `...` within a line for any text.
- Blank lines and the width of gaps are not compared. Warnings and errors come first, then the result.
- A command that shows no output has its output left unchecked.
- `[exit N]` is optional. Without it, the exit status must be 0 or 1.
- `$ cat FILE` holds the page to the file, and `$ cat FILE | podplan ...` gives it as standard input. No other
  program and no other shell syntax is run.

A page's ```python blocks run in order, in one namespace. A block that starts with `>>>` is a doctest.

To keep a block of either kind from being run, put the line `<!-- not run -->` just before it. Blocks in other
languages, such as ```sh, are never run.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.reference.in_process import Run, run_podplan

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks_of(page, language):
    """The first line's number and the text of each block that is to be run."""
    text = page.read_text(encoding="utf-8")
    found = (block for block in _BLOCK.finditer(text) if block[2] == language and not block[1])
    return [(text.count("\n", 0, block.start(3)) + 1, block[3]) for block in found]


def commands_of(block):
    """Each command, with the lines shown after it."""
    before, *parts = re.split(r"^\$ ", block, flags=re.MULTILINE)
    assert not before.strip(), "a console block starts with `$ `"
    for part in parts:
        command, *shown = part.replace("\\\n", " ").splitlines()
        yield command, shown


def execute(command):
    words, stdin = shlex.split(command, comments=True), None
    if words[0] == "cat":
        stdin, words = Path(words[1]).read_text(encoding="utf-8"), words[3:]
        if not words:
            return Run(0, stdin, "")
    assert words[0] == "podplan", f"only podplan is run, and not {words[0]}: mark the block <!-- not run -->"
    assert not {"|", ">", "<", "&&"} & set(words), "no shell is run: mark the block <!-- not run -->"
    return run_podplan(*words[1:], stdin=stdin)


def _tidy(lines):
    return [" ".join(line.split()) for line in lines if line.strip()]


def first_mismatch(shown, printed):
    """The first line of `shown` that `printed` lacks in its place, or None."""
    lines, places = _tidy(printed.splitlines()), {0}
    for line in _tidy(shown):
        if line == "...":
            places = set(range(min(places), len(lines) + 1))
            continue
        pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
        places = {at + 1 for at in places if at < len(lines) and pattern.fullmatch(lines[at])}
        if not places:
            return line
    return None if len(lines) in places else "(the end: more was printed)"


@pytest.fixture(autouse=True)
def _from_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(
    "block",
    [pytest.param(block, id=f"{page.name}:{line}") for page in PAGES for line, block in blocks_of(page, "console")],
)
def test_console_block(block):
    for command, shown in commands_of(block):
        run, lines = execute(command), _tidy(shown)
        printed = run.stderr + run.stdout
        status = re.fullmatch(r"\[exit (\d+)\]", lines[-1]) if lines else None
        assert run.exit_code in ([int(status[1])] if status else [0, 1]), f"$ {command}\n{printed}"
        if lines := lines[: -1 if status else None]:
            mismatch = first_mismatch(lines, printed)
            assert mismatch is None, f"the page shows\n{mismatch}\nbut\n$ {command}\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page):
    names = {"__name__": "example"}
    for line, block in blocks_of(page, "python"):
        if block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), line - 1)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs
        else:
            exec(compile("\n" * (line - 1) + block, str(page), "exec"), names)


def _prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def _anchors(page):
    """The anchor that GitHub gives each heading."""
    headings = re.findall(r"^#+ (.*)$", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", _prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in _anchors(target), link


@pytest.mark.parametrize(
    ("shown", "mismatch"),
    [
        (["a b", "c", "d"], None),
        (["...", "d"], None),
        (["a ...", "..."], None),
        (["a b", "c"], "(the end: more was printed)"),
        (["a b", "d"], "d"),
        (["...", "d", "...", "c"], "c"),
    ],
)
def test_the_comparison_itself(shown, mismatch):
    assert first_mismatch(shown, "a   b\n\nc\nd\n") == mismatch
