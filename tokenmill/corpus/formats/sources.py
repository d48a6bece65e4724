"""The names of source code and markup, in which a whole file is one document."""

from tokenmill.corpus.compression import ending_of
from tokenmill.corpus.files import InputFile

_ENDINGS = """
    adoc asm bash bat c cc cfg cjs clj cmake conf cpp cs css cu cuh cxx d dart el elm erl ex exs f
    f90 fs go gradle graphql groovy h hh hpp hs htm html ini ipynb java jl js jsx kt kts lean less
    lisp lua m markdown md mdx mjs mk ml mli mm nim nix org pas php pl pm proto ps1 py pyi pyx r rb
    rkt rmd rs rst s sass scala scm scss sh sol sql sv svelte swift tcl tex tf toml ts tsx v vb vhd
    vim vue xml yaml yml zig zsh
"""
_SOURCE_ENDINGS = {f".{ending}" for ending in _ENDINGS.split()}
_SOURCE_NAMES = {"Dockerfile", "Gemfile", "Makefile", "Rakefile"}
_LANGUAGE_CODES = (".cs", ".el", ".mk", ".ml", ".pl", ".sv")
_LARGE_BYTES = 1 << 20


def is_source(name: str) -> bool:
    return ending_of(name) in _SOURCE_ENDINGS or name.rpartition("/")[2] in _SOURCE_NAMES


def may_be_prose(file: InputFile) -> bool:
    """Whether it may be a corpus that is named for its language, as `europarl.pl` is Polish."""
    return file.bytes > _LARGE_BYTES and ending_of(file.place.name) in _LANGUAGE_CODES
