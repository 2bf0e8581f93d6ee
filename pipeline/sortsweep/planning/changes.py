"""Say which inputs of a cell differ from those that an earlier run of it had."""

from collections.abc import Container, Iterator

from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins
from sortsweep.settings.values import Settings
from sortsweep.store.records import Record
from sortsweep.text import setting_text

_MOST_NAMED = 4


def changes_since(
    record: Record, kind: Kind, settings: Settings, data_digest: str | None, ignored: Container[str]
) -> str | None:
    """In words, or None if nothing has changed but the `ignored` settings."""
    if record.kind != kind.name:
        return f"its kind changed from {record.kind} to {kind.name}"
    found = [*_of_code(record, kind, settings), *_of_settings(record, kind, settings, ignored)]
    same_task = record.settings.get("task") == settings.get("task")
    if record.data and same_task and record.data["digest"] != data_digest:
        found.insert(0, f"the data set {record.data['name']} has changed")
    if len(found) > _MOST_NAMED + 1:
        found[_MOST_NAMED:] = [f"{len(found) - _MOST_NAMED} more inputs have changed"]
    return "; ".join(found) or None


def _of_settings(
    record: Record, kind: Kind, settings: Settings, ignored: Container[str]
) -> Iterator[str]:
    named = kind.named(settings)
    for key in record.settings | named:
        before, now = record.settings.get(key), settings.get(key)
        if before == now or key in ignored:
            continue
        if now is None:
            yield f"{key} no longer applies"
        elif before is None:
            yield f"{key} is now {setting_text(now)}"
        else:
            texts = [setting_text(value) for value in (before, now)]
            old, new = texts if texts[0] != texts[1] else (before, now)
            yield f"{key} changed from {old} to {new}"


def _of_code(record: Record, kind: Kind, settings: Settings) -> Iterator[str]:
    roles = {r if r != "metrics" else name: r for name, r in plugins.names_in(settings)}
    for part, revision in kind.revisions(settings).items():
        name, role = settings.get(part, part), roles.get(part)
        is_new = (role and part not in record.revisions) or record.settings.get(part, part) != name
        if is_new or record.revisions.get(part) == revision:
            continue
        if role is None:
            yield f"sortsweep has a new revision of the {part}"
        elif files := plugins.edited_files(record, role):
            yield f"{' and '.join(files)} {'has' if len(files) == 1 else 'have'} been edited"
        else:
            yield f"the code of {name} has a new revision"
