"""The code in the manual runs, and its assertions hold."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def code_of(page, fence, server):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{fence}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return "".join(blocks).replace("redis://127.0.0.1:6379", server.url)


@pytest.mark.parametrize(("language", "fence"), [("python", "python"), ("node", "js")])
def test_a_page(server, run_program, language, fence):
    code = code_of(f"docs/{language}.md", fence, server)
    assert server.url in code and "assert" in code
    run_program(language, code)


def test_the_java_page(server, run_program):
    code = code_of("docs/java.md", "java", server)
    assert server.url in code and "assert" in code
    imports = re.compile(r"^import .*\n", re.MULTILINE)
    main = f"public static void main(String[] words) throws Exception {{\n{imports.sub('', code)}}}"
    run_program("java", "".join(imports.findall(code)) + f"class Main {{ {main} }}")


def test_the_readme(server, client, run_program):
    code = code_of("README.md", "python", server)
    if not code:
        pytest.skip("the README has no Python")
    assert server.url in code
    # The README has loaded this list with the tool.
    client.create("phones", error=0.001).add(13000000042)
    run_program("python", code)
