"""The output that a job is making: its manifest so far, and the files that are staged for it."""

from collections.abc import Callable, Mapping
from typing import Any

from tokenmill import manifest
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest, Record
from tokenmill.output.card import card_of
from tokenmill.output.folder import Output
from tokenmill.storage import Store, for_each


class Draft:
    def __init__(
        self, output: Output, command: str, recipe: dict[str, Any], earlier: Manifest | None
    ) -> None:
        self.earlier = earlier
        """The manifest of the output that it brings up to date."""
        self.totals: dict[str, int] = dict(earlier["totals"]) if earlier else {}
        self.content: Manifest = {"command": command, "settings": recipe, "totals": self.totals}
        self.content |= {"inputs": [], "shards": [], "files": {}}
        self._output = output
        self._staged: dict[str, Store] = {}

    def stage(self, files: Mapping[str, Store], checksums: Mapping[str, str] | None = None) -> None:
        """Add files, by their final names. Checksums that are known already are reused."""

        def describe(name: str) -> Record:
            entry = files[name].entry()
            assert entry
            sha256 = checksums[name] if checksums else files[name].sha256()
            return {"bytes": entry.bytes, "sha256": sha256}

        self.content["files"] |= zip(files, for_each(describe, files), strict=True)
        self._staged |= files

    def keep_files(self, folder: str) -> None:
        """Leave a folder of the earlier output as it is, once it is seen to be intact."""
        assert self.earlier
        for name, record in self.earlier["files"].items():
            if name.startswith(f"{folder}/"):
                place = self._output.folder / name
                if not place.entry() or place.sha256() != record["sha256"]:
                    raise TokenmillError(
                        f"{place} is gone or changed; restore it, or add --overwrite."
                    )
                self.content["files"][name] = record

    def publish(self, note: Callable[[str], None]) -> str:
        """Returns the summary's status."""
        content, earlier = self.content, self.earlier
        if content["shards"]:
            self._stage_card(note)
        content["files"] = dict(sorted(content["files"].items()))
        if earlier and not self._staged and all(earlier.get(k) == content[k] for k in content):
            return "unchanged"
        self._output.publish(content, self._staged)
        return "updated" if earlier else "written"

    def _stage_card(self, note: Callable[[str], None]) -> None:
        name, published = manifest.CARD, self._output.folder / manifest.CARD
        existing = published.read_bytes() if published.entry() else None
        if (card := card_of(self.content, existing)) is None:
            if self._staged:
                note(
                    f"Leaving {published}, which is not tokenmill's. Without its own card, "
                    "`load_dataset` may need data_dir='data'."
                )
        elif card == existing and self.earlier and name in self.earlier["files"]:
            self.content["files"][name] = self.earlier["files"][name]
        else:
            (self._output.staging / name).write_bytes(card)
            self.stage({name: self._output.staging / name})
