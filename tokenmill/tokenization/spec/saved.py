"""Finding a tokenizer's files on disk, at a URL or on the Hub."""

import os
import re
import tempfile
from fnmatch import fnmatch
from functools import cache, lru_cache, partial
from pathlib import Path

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.storage import Place, is_url, place_of
from tokenmill.tokenization import sentencepiece_proto
from tokenmill.tokenization.foreign import reading as foreign
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec.declared import check_options, with_declared_tokens
from tokenmill.tokenization.spec.folder import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    COMPANIONS,
    CONFIG,
    MODEL_CONFIG,
    PROTO,
    ROLE_MAP,
    SPEC,
    TRANSFORMERS_FILES,
    Saved,
    as_json,
)
from tokenmill.tokenization.spec.signatures import check_signature

__all__ = ["PROTO", "SPEC", "Saved", "find_saved"]

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(?<!\.json)(?<!\.model)")
_MORE_TEMPLATES = "additional_chat_templates/*.jinja"
_FETCHED = (SPEC, *COMPANIONS, MODEL_CONFIG, "*.model", "*.vocab", _MORE_TEMPLATES)
_OTHERS = ("*.model", *foreign.NAMES, *foreign.COMPANIONS)
"""What is fetched too where there is no tokenizer.json."""
_NOT_FETCHED = tuple(f"*/{each}" for each in ("*.vocab", *_OTHERS))
_NOTHING = Supplied()
_USUAL_PROTOS = (PROTO, "spiece.model", "sentencepiece.bpe.model", "spm.model")
_FIRST_PIECE = re.compile(rb"(?s)\n.\n.[<\[]\w+[>\]]\x15")
"""How a SentencePiece model starts, whatever its name, such as Mistral's tokenizer.model.v3."""
_LARGEST_PROTO = 64 << 20


def find_saved(
    source: str | os.PathLike[str], supplied: Supplied = _NOTHING, *, as_stored: bool = False
) -> Saved:
    """Read a tokenizer's file, a folder or an output, or else fetch a Hub name.

    A folder gives the tokenizer that `AutoTokenizer` loads from it, and a .model that is named
    itself gives SentencePiece's. `as_stored` is as in `Saved`: no config adds a token.
    """
    name, path = os.fspath(source), Path(source)
    if is_url(name):
        place = place_of(name).pinned()
        with tempfile.TemporaryDirectory(prefix="tokenmill-") as folder:
            return _read(_copy(place, Path(folder), as_stored), str(place), supplied, as_stored)
    if path.exists():
        return _read(path, name, supplied, as_stored)
    if not _HUB_NAME.fullmatch(name) or ("/" in name and path.parent.exists()):
        raise MissingFileError(f"{name}: no such file or folder.")
    return _read(_download(name, as_stored), name, supplied, as_stored)


def _copy(place: Place, folder: Path, as_stored: bool) -> Path:
    """Fetch a remote file, or the files of a remote folder that may be a tokenizer's."""
    if not (is_file := place.entry()):
        place = place / "tokenizer" if (place / "tokenizer" / SPEC).entry() else place
    elif place.name == SPEC and place.CAN_LIST and not as_stored:
        place = place.parent
    else:
        data = place.read_bytes()
        (folder / place.name).write_bytes(data)
        name = foreign.partner_of(foreign.kind_of(data, place.name), place.name)
        if name and (place.parent / name).entry():
            (folder / name).write_bytes((place.parent / name).read_bytes())
        return folder / place.name
    names = place.files()
    wanted = _FETCHED if SPEC in names else _FETCHED + _OTHERS
    for name in names:
        if any(fnmatch(name, each) and name.count("/") == each.count("/") for each in wanted):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes((place / name).read_bytes())
    return folder / SPEC if is_file else folder


@cache
def _download(name: str, as_stored: bool) -> Path:
    """Fetch every file that `_read` looks at, so that what else the cache holds plays no part."""
    import huggingface_hub  # Slow to import, and seldom needed.
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from tokenmill.storage.hub import patiently

    def fetch(*patterns: str) -> Path:
        chosen = {"allow_patterns": list(patterns), "ignore_patterns": list(_NOT_FETCHED)}
        download = partial(huggingface_hub.snapshot_download, name, **chosen)
        return Path(str(patiently("on the Hub", download)))

    try:
        with disable_progress_bars():
            # An offline machine that made an older output has cached no more than these three.
            folder = fetch(SPEC, CONFIG, ROLE_MAP) if as_stored else fetch(*_FETCHED)
            return folder if (folder / SPEC).exists() else fetch(*_OTHERS)
    except (OSError, ValueError, TokenmillError) as error:
        cause = (
            error if isinstance(error, TokenmillError) else f"on the Hub: {type(error).__name__}."
        )
        raise MissingFileError(f"{name}: no such file or folder; {cause}") from None


def _read(source: Path, name: str, supplied: Supplied, as_stored: bool) -> Saved:
    is_folder = source.is_dir()
    main = _main_file(source, name, as_stored) if is_folder else source
    data = check_signature(main.read_bytes(), f"{name}: {main.name}" if is_folder else name)

    def beside(*names: str) -> dict[str, bytes]:
        paths = filter(Path.is_file, map(main.with_name, names))
        return {p.name: check_signature(p.read_bytes(), f"{name}: {p.name}") for p in paths}

    if not (as_stored or _FIRST_PIECE.match(data)) and (kind := foreign.kind_of(data, main.name)):
        files = beside(*TRANSFORMERS_FILES, MODEL_CONFIG) if is_folder else {}
        return with_declared_tokens(foreign.convert(kind, main, data, Saved(files, name), supplied))
    supplied.allow(f"{name} is not a file of ranks or a bare vocabulary")
    if main.suffix.lower() == ".model" or _FIRST_PIECE.match(data):
        if as_stored or not (is_folder and beside(CONFIG, ADDED_TOKENS)):
            return Saved({PROTO: data}, name, as_stored)
        saved = Saved({PROTO: data} | beside(*TRANSFORMERS_FILES), name)
    elif main.name != SPEC:
        return Saved({SPEC: data}, name, as_stored)
    elif as_stored:
        return Saved({SPEC: data} | beside(CONFIG, ROLE_MAP), name, as_stored)
    else:
        saved = Saved({SPEC: data} | beside(*COMPANIONS), name)
        if is_folder:
            check_options(Saved(saved.files | beside(MODEL_CONFIG), name))
        saved = Saved(saved.files | _own_models(saved, main.parent), name)
    return with_declared_tokens(_with_more_templates(saved, main.parent))


def _main_file(folder: Path, name: str, as_stored: bool) -> Path:
    if (folder / "tokenizer").is_dir() and not (folder / SPEC).exists():
        folder = folder / "tokenizer"
    if (folder / SPEC).exists():
        return folder / SPEC
    models = sorted(folder.glob("*.model"))
    for pattern in foreign.NAMES:
        models = models or sorted(folder.glob(pattern))
    if not models:
        raise MissingFileError(f"{name}: holds no {SPEC}, nor any other file of a tokenizer.")
    if as_stored or len(models) == 1:
        return models[0]
    for usual in _USUAL_PROTOS:
        if folder / usual in models:
            return folder / usual
    raise TokenmillError(f"{name} holds several tokenizers; name one, such as {models[0].name}.")


def _own_models(saved: Saved, folder: Path) -> dict[str, bytes]:
    """Each .model beside a tokenizer.json that has the same tokens, and that model's .vocab."""
    files: dict[str, bytes] = {}
    for path in sorted(folder.glob("*.model")):
        if path.is_file() and path.stat().st_size <= _LARGEST_PROTO:
            pair = (each for each in (path, path.with_suffix(".vocab")) if each.is_file())
            if _has_same_tokens(saved, path.read_bytes()):
                files |= {each.name: each.read_bytes() for each in pair}
    return files


@lru_cache(maxsize=2)
def _has_same_tokens(saved: Saved, model: bytes) -> bool:
    try:
        pieces = {each.piece for each in sentencepiece_proto.parse(Saved({PROTO: model})).pieces}
        spec = saved.json(SPEC)
        vocab = dict(spec["model"]["vocab"]).keys()
        return pieces ^ vocab <= {token["content"] for token in spec["added_tokens"]}
    except (TokenmillError, KeyError, TypeError, ValueError):
        return False


def _with_more_templates(saved: Saved, folder: Path) -> Saved:
    """Move named chat templates from their subfolder into the config, so that a copy is flat."""
    more = {path.stem: path.read_bytes() for path in sorted(folder.glob(_MORE_TEMPLATES))}
    if not more:
        return saved
    files = dict(saved.files)
    default = {"default": files.pop(CHAT_TEMPLATE)} if CHAT_TEMPLATE in files else {}
    templates = Saved(default | more, saved.name)
    listed = [{"name": name, "template": templates.text(name)} for name in templates.files]
    files[CONFIG] = as_json(saved.json(CONFIG) | {"chat_template": listed}, 2)
    return Saved(files, saved.name)
