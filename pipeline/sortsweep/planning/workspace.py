"""What one copy of a project remembers of the studies that it has run."""

from sortsweep.store import Store, manifest_name
from sortsweep.store.manifests import Manifest
from sortsweep.studies.project import Project


class Workspace:
    """Copies of a project may share a store, so each keeps its manifests in its own data/.

    They serve to say what has changed since, and never to decide what is current. The store gets
    a copy too, so that it can report by itself. DVC's temporary copies leave that one alone.
    """

    def __init__(self, project: Project) -> None:
        self.project, self._profile = project, project.profile.name
        self._own = Store(project.folder / "data")
        # Otherwise its store was copied here, and there may be no studies or data to check it by.
        self.has_run = (self._own.folder / "manifests").is_dir() or (
            project.main_folder / "data" / "prepared"
        ).is_dir()

    def profiles(self) -> list[str]:
        return sorted({*self._own.profiles(), *self.project.store.profiles()})

    def studies(self) -> list[str]:
        stores = (self._own, self.project.store)
        return sorted({name for store in stores for name in store.studies(self._profile)})

    def remember(self, manifests: list[Manifest]) -> None:
        """Also drop deleted studies from the store's copy. Their records stay."""
        store = self.project.store
        for manifest in manifests:
            self._own.write_manifest(manifest)
        if self.project.is_dvc_copy:
            return
        for manifest in manifests:
            store.write_manifest(manifest)
        for manifest in self._own.manifests(self._profile):
            if manifest.file and not (self.project.folder / manifest.file).is_file():
                (store.folder / manifest_name(self._profile, manifest.study)).unlink(
                    missing_ok=True
                )

    def last_manifests(self) -> list[Manifest]:
        return list(filter(None, map(self.last_manifest, self.studies())))

    def last_manifest(self, study: str) -> Manifest | None:
        own = self._own.manifest(self._profile, study)
        return own or self.project.store.manifest(self._profile, study)
