"""Choosing among the files of a folder that holds a dataset, as the `datasets` library does.

A folder declares its splits with `dataset_dict.json`, with the `configs` of a dataset card, or with
the names of its files. All paths here are relative to the folder.
"""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tokenmill.corpus.cards import declared_reading
from tokenmill.corpus.compression import ending_of
from tokenmill.corpus.files import Declared
from tokenmill.corpus.formats import is_source, named_format
from tokenmill.corpus.formats.sources import names_a_language
from tokenmill.corpus.globs import CARD_DATA, WILDCARD, compiled
from tokenmill.errors import MissingFileError, TokenmillError, UsageError, suggest
from tokenmill.settings.options import Settings
from tokenmill.storage import Place

Parsed = TypeVar("Parsed")
Splits = dict[str, list[str]]

_CARD, _SAVED_SPLITS, _SAVED_FILES = "README.md", "dataset_dict.json", "state.json"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)\n---", re.DOTALL)
_OF_A_CARD = re.compile(r"configs|dataset_info|language|license|pretty_name|_categories")
_HAS_CONFIGS = re.compile(r"^\W*configs\W*:", re.MULTILINE)
_HUB_PART = re.compile(r"((?:.*/)?)data/([\w.]+)-\d{5}-of-\d{5}[^/]*\.[^/]*")
_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_IN_FOLDER_NAME = r"(^|[-._ 0-9/])({})([-._ 0-9][^/]*)?/"
_IN_FILE_NAME = r"(^|[-._ 0-9/])({})[-._ 0-9][^/]*$"
_NEVER_DATA = re.compile(r"(^|/)(__[^/]*/|config\.json$)")
_FORMAT_RANKS = ("csv", "tsv", "json", "arrow", "parquet")
"""Of formats that are equally common in a split, `datasets` reads the last."""


@dataclass
class Choice:
    """The files to read, in order, and why each of the others is left."""

    taken: dict[str, Declared] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def unsaved_files(folder: Place, paths: Collection[str]) -> set[str]:
    """The files in `save_to_disk` folders that are no part of the dataset, such as caches."""
    unsaved: set[str] = set()
    for home in _homes(paths, _SAVED_FILES):
        if f"{home}dataset_info.json" in paths:
            saved = _parsed(folder / (home + _SAVED_FILES), _saved_names)
            listed = {home + name for name in saved}
            for missing in sorted(listed.difference(paths)):
                raise MissingFileError(f"{folder / missing}: no such file, but state.json has it.")
            unsaved |= {path for path in paths if path.startswith(home)} - listed
    return unsaved


def choose(
    folder: Place, paths: Collection[str], data: list[str], settings: Settings, *, held_out: bool
) -> Choice:
    """Take one split of each dataset in the folder. `data` has the readable ones of `paths`."""
    homes = {*_homes(paths, _SAVED_SPLITS), *_homes(paths, _CARD), *_homes(paths, CARD_DATA)}
    in_parts = {match[1] for path in data if (match := _HUB_PART.fullmatch(path))}
    parents = {path.rpartition("/")[0] + "/" for path in data if named_format(path)}
    with_data = {path[: start.end()] for path in parents for start in re.finditer("^|/", path)}
    rest = data
    datasets: list[tuple[_Dataset, list[str]]] = []
    for home in sorted((homes | in_parts) & with_data):  # A folder sorts before those inside it.
        if rest and not any(home.startswith(outer.home) for outer, _ in datasets):
            dataset = _Dataset(folder, home, paths, settings, held_out)
            if dataset.configs or dataset.is_saved or (home in in_parts and home):
                datasets.append((dataset, [path for path in rest if path.startswith(home)]))
                rest = [path for path in rest if not path.startswith(home)]
    if rest:
        datasets.append((_Dataset(folder, "", paths, settings, held_out), rest))

    choice = Choice()
    for dataset, files in sorted(datasets, key=lambda each: each[1][0].split("/")):
        own = dataset.choose([path.removeprefix(dataset.home) for path in files])
        choice.taken |= {dataset.home + path: how for path, how in own.taken.items()}
        choice.left |= {dataset.home + path: cause for path, cause in own.left.items()}
        choice.notes += own.notes
    return choice


class _Dataset:
    """The folder at `home` inside an input folder, with the splits that it declares."""

    def __init__(
        self, folder: Place, home: str, paths: Collection[str], settings: Settings, held_out: bool
    ) -> None:
        self.home, self._place = home, folder / home.rstrip("/") if home else folder
        self._paths, self._settings, self._held_out = paths, settings, held_out
        self.is_saved = home + _SAVED_SPLITS in paths
        cards = [
            _parsed(self._place / name, parse)
            for name, parse in ((_CARD, _configs_in_card), (CARD_DATA, _configs_in_yaml))
            if home + name in paths and not self.is_saved
        ]
        self._has_card = any(card is not None for card in cards)
        self.configs: dict[str, dict[str, Any]] = next(filter(None, reversed(cards)), {})

    def choose(self, data: list[str]) -> Choice:
        config = self._config()
        within = (posixpath.normpath(config.get("data_dir") or ".") + "/").removeprefix("./")
        if self.is_saved:
            names = _parsed(self._place / _SAVED_SPLITS, lambda text: json.loads(text)["splits"])
            splits = {name: [p for p in data if p.startswith(f"{name}/")] for name in names}
        elif config.get("data_files") is not None:
            splits = self._splits_by_glob(config["data_files"], within, sorted(data))
        else:
            inside = [path.removeprefix(within) for path in data if path.startswith(within)]
            named = _splits_by_name([path for path in inside if not _is_code(path)] or inside)
            if not config and (whole := self._as_plain_folder(data, named)) is not None:
                return whole
            splits = {k: [within + p for p in _of_commonest_format(v)] for k, v in named.items()}
            self._check_nothing_is_lost([within + path for path in inside], splits)

        split = self._split(splits)
        other = f"the configuration {config['config_name']!r}" if config else "the splits"
        left = dict.fromkeys(data, f"outside {other} of {self._place}")
        for name, files in splits.items():
            left |= dict.fromkeys(files, f"in the split {name!r}, and {split!r} is the one read")
        declared = {
            kind: declared_reading(self._place, kind, config, self._settings)
            for kind in set(map(named_format, splits[split]))
        }
        taken = {path: declared[named_format(path)] for path in splits[split]}
        return Choice(taken, {path: cause for path, cause in left.items() if path not in taken})

    def _config(self) -> dict[str, Any]:
        configs, wanted = self.configs, self._settings.dataset_config
        if wanted and wanted in configs:
            return configs[wanted]
        if wanted and not self._held_out and (configs or wanted != "default"):
            raise UsageError(
                f"{self._place} has the configurations {list(configs) or ['default']}, "
                f"not {wanted!r}{suggest(wanted, configs)}"
            )
        usual = [
            config
            for name, config in configs.items()
            if len(configs) == 1 or name == "default" or config.get("default")
        ]
        if configs and len(usual) != 1:
            raise UsageError(
                f"{self._place} has the configurations {list(configs)}; choose one with "
                "--dataset-config, or name its files with a glob."
            )
        return usual[0] if usual else {}

    def _split(self, splits: Splits) -> str:
        if self._held_out:
            wanted = next(iter(splits)) if len(splits) == 1 else "validation"
        else:
            wanted = self._settings.split or "train"
        if wanted not in splits:
            way = "" if self._held_out else "Choose one with --split. "
            raise UsageError(
                f"{self._place} has the splits {list(splits)}, not {wanted!r}"
                f"{suggest(wanted, splits)} {way}A glob, such as '{self._place}/**', "
                "reads files of any split."
            )
        if not splits[wanted]:
            raise MissingFileError(f"{self._place} has no readable file of its split {wanted!r}.")
        return wanted

    def _splits_by_glob(self, patterns: Splits, within: str, data: list[str]) -> Splits:
        wanted = self._split(patterns)
        splits: Splits = {name: [] for name in patterns}
        for name, globs in patterns.items():
            for glob in globs:
                pattern = posixpath.normpath(posixpath.join(within, glob))
                is_absent = not WILDCARD.search(pattern) and self.home + pattern not in self._paths
                if name == wanted and (is_absent or re.search(r"^/|^\.\./|:/", pattern)):
                    raise MissingFileError(
                        f"{self._place}: its card names a file that it lacks: "
                        f"{posixpath.basename(pattern).partition('?')[0]}."
                    )
                matches = filter(compiled(pattern).match, data)
                splits[name] += [p for p in matches if p == pattern or not _NEVER_DATA.search(p)]
        return splits

    def _as_plain_folder(self, data: list[str], splits: Splits) -> Choice | None:
        """All the files, or None if words such as `test` in their names do declare splits.

        `datasets` would reduce a folder of books to `the-acid-test.txt`, and lose the rest.
        """
        whole = Choice(dict.fromkeys(data, ()))
        named = {path for files in splits.values() for path in files}
        asked = None if self._held_out else self._settings.split
        is_code = _is_code if self._settings.document == "line" else is_source
        tops = {_split_named(path.partition("/")[0]) for path in data}
        is_divided = "train" in tops and None not in tops
        if not asked and not is_divided and 2 * sum(map(is_code, data)) > len(data):
            return whole
        if self._has_card or any(map(_HUB_PART.fullmatch, named)):
            return None
        unnamed = _splits_by_name([p for p in data if p not in named and not _is_code(p)])
        by_name = (*splits.items(), *unnamed.items())  # As in `train/a.txt` beside `test.txt`.
        others = [path for name, files in by_name if name != "train" for path in files]
        if asked:
            return whole if len(named) == len(data) and list(splits) == [asked] else None
        if not others or (len(splits) == 1 and len(named) == len(data)):
            return whole
        if "train" in splits or len(named) == len(data):
            return whole if self._held_out and "train" not in splits else None
        is_held_apart = bool(self._settings.validation_inputs) and not self._held_out
        plainly = {_split_named(part) for path in others for part in _stem(path).split("/")}
        if plainly - {None, "validation" if is_held_apart else None}:
            return None
        doubtful = splits.get("test") if is_held_apart else others
        if doubtful and not self._held_out:
            whole.notes.append(
                f"Reading all of {self._place}, {doubtful[0]} too, since no file is named "
                "for a train split."
            )
        return whole

    def _check_nothing_is_lost(self, data: list[str], splits: Splits) -> None:
        """Refuse splits by name that leave a file out, unless it is a copy in another format."""
        named = {path for files in splits.values() for path in files}
        stems = {_stem(path) for path in named}
        lost = [
            path
            for path in data
            if path not in named
            and not _NEVER_DATA.search(path)
            and not (named_format(path) and _stem(path) in stems)
        ]
        if lost and not self._settings.split:
            more = f" and {len(lost) - 1:,} more" * bool(lost[1:])
            way = "a narrower glob" + " or --split NAME" * (not self._held_out)
            raise UsageError(
                f"{self._place}: by their names and formats, its files make the splits "
                f"{list(splits)}, which leave out {lost[0]}{more}. Give '{self._place}/**' to "
                f"read every file, or {way} to read only some."
            )


def _is_code(path: str) -> bool:
    return is_source(path) and not names_a_language(path)


def _split_named(name: str) -> str | None:
    """The split that a folder's name or a file's stem spells, with nothing more."""
    return next((split for split, names in _KEYWORDS.items() if re.fullmatch(names, name)), None)


def _stem(path: str) -> str:
    return path.lower().rpartition(ending_of(path))[0]


def _splits_by_name(data: list[str]) -> Splits:
    """The Hub's layouts, of which the first that fits wins: parts, folders, files, no splits."""
    data = [path for path in data if not _NEVER_DATA.search(path)]
    splits: Splits = defaultdict(list)
    for path in data:
        if (part := _HUB_PART.fullmatch(path)) and not part[1]:
            splits[part[2]].append(path)
    for layout in (_IN_FOLDER_NAME, _IN_FILE_NAME):
        splits = splits or {
            name: files
            for name, words in _KEYWORDS.items()
            if (files := list(filter(re.compile(layout.format(words)).search, data)))
        }
    return splits or {"train": data}


def _of_commonest_format(files: list[str]) -> list[str]:
    """A repository may hold the same records in several formats."""
    counts = Counter(filter(None, map(named_format, files)))
    ranks = {name: rank for rank, name in enumerate(_FORMAT_RANKS)}
    best = max(counts, key=lambda kind: (counts[kind], ranks.get(kind, -1)), default=None)
    return [path for path in files if named_format(path) in (best, None)]


def _homes(paths: Iterable[str], name: str) -> list[str]:
    """The folders that hold a file of this name. Each ends in a slash, or is empty."""
    return [path.removesuffix(name) for path in paths if f"/{path}".endswith(f"/{name}")]


def _parsed(place: Place, parse: Callable[[str], Parsed]) -> Parsed:
    import yaml  # Only a dataset's folder needs it.

    try:
        return parse(place.read_bytes().decode("utf-8-sig", "replace"))
    except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise TokenmillError(
            f"{place}: not as `datasets` writes it ({cause}); mend it, or name the data by a glob."
        ) from None


def _saved_names(state: str) -> list[str]:
    return [each["filename"] for each in json.loads(state)["_data_files"]]


def _configs_in_card(card: str) -> dict[str, dict[str, Any]] | None:
    """None for a README that is no card."""
    header = _FRONT_MATTER.match(card)
    return _configs_in_yaml(header[1]) if header and _OF_A_CARD.search(header[1]) else None


def _configs_in_yaml(text: str) -> dict[str, dict[str, Any]]:
    """Each configuration by name, with `data_files` as the globs of each split, or None."""
    import yaml

    configs = (yaml.safe_load(text).get("configs") if _HAS_CONFIGS.search(text) else None) or []
    return {
        str(each["config_name"]): each | {"data_files": _globs(each.get("data_files"))}
        for each in configs
    }


def _globs(data_files: Any) -> Splits | None:
    if data_files is None:
        return None
    if isinstance(data_files, str) or all(isinstance(each, str) for each in data_files):
        data_files = [{"split": "train", "path": data_files}]
    return {
        str(each["split"]): [path] if isinstance(path := each["path"], str) else [*map(str, path)]
        for each in data_files
    }
