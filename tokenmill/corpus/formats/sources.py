"""The names of source code and markup, in which a whole file is one document."""

import re

from tokenmill.corpus.compression import ending_of

_ENDINGS = """
    adoc asm bash bat c cc cfg cjs clj cmake conf cpp cs css cu cuh cxx d dart el elm erl ex exs f
    f90 fs go gradle graphql groovy h hh hpp hs htm html ini ipynb java jl js jsx kt kts lean less
    lisp lua m markdown md mdx mjs mk ml mli mm nim nix org pas php pl pm proto ps1 py pyi pyx r rb
    rkt rmd rs rst s sass scala scm scss sh sol sql sv svelte swift tcl tex tf toml ts tsx v vb vhd
    vim vue xml yaml yml zig zsh
"""
_SOURCE_ENDINGS = {f".{ending}" for ending in _ENDINGS.split()}
_SOURCE_NAMES = {"Dockerfile", "Gemfile", "Makefile", "Rakefile"}
_LANGUAGE_CODES = (".asm", ".cs", ".el", ".lua", ".mk", ".ml", ".pl", ".sh", ".sv", ".ts")
_LARGE_BYTES, _SAMPLE_BYTES = 1 << 20, 16 << 10
_SIGN_OF_CODE = re.compile(
    rb"[={}$_]|\w\(|^\s*([#;%*]|//|/\*|\(\*|--|(import|export|using|include|open|mov)\s)"
)


def is_source(name: str) -> bool:
    return ending_of(name) in _SOURCE_ENDINGS or name.rpartition("/")[2] in _SOURCE_NAMES


def names_a_language(name: str) -> bool:
    """Whether a source file's ending is also a language's code, as `europarl.pl` is Polish."""
    return ending_of(name) in _LANGUAGE_CODES


def may_be_prose(text: memoryview) -> bool:
    """Whether a text is large for code, or under a fifth of its first lines look like code."""
    sample = bytes(text[:_SAMPLE_BYTES])
    lines = [line for line in sample.splitlines() if line.strip()]
    signs = sum(bool(_SIGN_OF_CODE.search(line)) for line in lines)
    is_plain = 5 * signs < len(lines) and not sample.startswith(b"#!")
    return len(text) > _LARGE_BYTES or (is_plain and b"\n" in bytes(text).strip())
