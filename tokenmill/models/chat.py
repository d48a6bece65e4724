"""Chat templates."""

import re
from dataclasses import replace
from pathlib import Path

from tokenmill.errors import UsageError
from tokenmill.tokenization.spec.folder import CHAT_TEMPLATE, CONFIG, Saved, as_json
from tokenmill.tokenization.spec.vocab_files import read_text

CHATML_TOKENS = ("<|im_start|>", "<|im_end|>")
_BUILT_IN = {
    "none": "",
    "chatml": r"""{%- for message in messages %}
    {{- '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' }}
{%- endif %}""",
}
_GENERATION = re.compile(r"\{%[-+]?\s*(end)?generation\s*[-+]?%\}")
"""A tag that transformers adds to Jinja."""


def read_template(path: Path) -> str:
    """The template in a file, or a built-in one. It is empty for `none`."""
    if str(path) in _BUILT_IN:
        return _BUILT_IN[str(path)]
    import jinja2  # Slow to import, and seldom needed.

    text = read_text(path)
    try:
        jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(_GENERATION.sub("", text))
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno}: not valid Jinja: {error}") from None
    if "messages" not in text or re.match(r'\s*\{\s*"', text):
        raise UsageError(f"{path}: --chat-template takes the Jinja text that lays out `messages`.")
    return text


def with_template(saved: Saved, template: str) -> Saved:
    """The tokenizer, with this chat template in place of any that it has."""
    files = {name: data for name, data in saved.files.items() if name != CHAT_TEMPLATE}
    config = {key: value for key, value in saved.json(CONFIG).items() if key != "chat_template"}
    files |= {CHAT_TEMPLATE: template.encode()} if template else {}
    return replace(saved, files=files | {CONFIG: as_json(config, 2)})
