"""Run the code on a page of the manual, and fill in the output that the page shows.

A `text` block straight after a `python` or `sh` block shows what that block prints. Every Python
block is run, unless `<!-- not run -->` stands before it, and it gets a `text` block if it prints.
A shell block is run only if its output is shown, and then holds one command: `stream-dre ...` or
`python SCRIPT`.
"""

import contextlib
import io
import runpy
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

from stream_dre.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOT_RUN = "<!-- not run -->\n"
ERROR_STATUS = 2  # `compare` exits with 1 for samples that differ


def run_command(command):
    """Commands run in this process, since a new one takes seconds to load the kernels."""
    match shlex.split(command):
        case ["stream-dre", *arguments]:
            if main(arguments) == ERROR_STATUS:
                raise ValueError(f"{command.strip()!r} failed")
        case ["python", script]:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        case _:
            raise ValueError(f"cannot show the output of {command.strip()!r}")


def with_fresh_output(page):
    """The page's text, with what its code prints now. Files are written to the working folder."""
    text = page.read_text("utf-8")
    tokens, namespace, edits = MarkdownIt().parse(text), {}, []
    for before, block, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        is_shown = after is not None and after.info == "text"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if block.info == "python" and not (before and before.content == NOT_RUN):
                # The blank lines make a traceback give the line of the page.
                exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)
            elif block.info == "sh" and is_shown:
                run_command(block.content)
            else:
                continue
        end, output = block.map[1], printed.getvalue()
        if is_shown:
            edits.append((slice(*after.map), f"```text\n{output}```\n"))
        elif output:
            edits.append((slice(end, end), f"\n```text\n{output}```\n"))

    lines = text.splitlines(keepends=True)
    for place, replacement in reversed(edits):
        lines[place] = [replacement]
    return "".join(lines)
