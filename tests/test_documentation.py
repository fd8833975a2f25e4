"""The manual's code prints what the manual shows, and its links lead somewhere."""

import re

import pytest

from docs.outputs import PAGES, ROOT, with_fresh_output

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


@every_page
def test_a_page_shows_what_its_code_prints(page, tmp_path, monkeypatch):
    """After a change that was meant, `make docs-output` rewrites the pages."""
    monkeypatch.chdir(tmp_path)
    assert with_fresh_output(page) == page.read_text("utf-8")


@pytest.mark.parametrize(
    ("code", "output"),
    [("```python\nprint(6 * 7)\n```", "42\n"), ("```sh\nstream-dre --version\n```", "stream-dre ")],
)
def test_stale_output_is_noticed(code, output, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"{code}\n\n```text\nstale\n```\n\nThe end.\n")
    fresh = with_fresh_output(page)
    assert fresh.startswith(f"{code}\n\n```text\n{output}")
    assert fresh.endswith("\n```\n\nThe end.\n") and "stale" not in fresh


def test_output_that_is_not_shown_is_added(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(6 * 7)\n```\n\nThe end.\n")
    assert with_fresh_output(page).endswith(")\n```\n\n```text\n42\n```\n\nThe end.\n")


def test_a_command_that_fails_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nstream-dre scan --no-such-flag\n```\n\n```text\n```\n")
    with pytest.raises(ValueError, match="failed"):
        with_fresh_output(page)


def test_the_manual_shows_the_output_of_every_example():
    page = (ROOT / "docs/examples.md").read_text("utf-8")
    shown = re.findall(r"^python examples/(\S+)\n```\n\n```text$", page, re.M)
    assert sorted(shown) == sorted(path.name for path in (ROOT / "examples").glob("*.py"))


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [name for name in names if name not in readme] == []
