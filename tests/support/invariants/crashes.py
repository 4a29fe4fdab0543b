"""A Postgres that can be killed and started again, and the checks that follow any crash."""

import os
import signal
from contextlib import ExitStack, suppress

from gateway.local.postgres import Cluster, run_postgres
from tests.support import postgres


class MortalPostgres:
    """A durable cluster at an address that outlives it, so that a gateway can too."""

    def __init__(self, folder):
        self._folder, self._running = folder / "postgres", ExitStack()
        self._address = folder / "socket"
        self.url = Cluster(self._address).url()

    def __enter__(self):
        self.start()
        postgres.create_roles(self.url)
        return self

    def __exit__(self, *_):
        self._running.close()

    def stop(self):
        self._running.close()

    def start(self):
        self.stop()
        cluster = self._running.enter_context(run_postgres(self._folder, durable=True))
        self._address.unlink(missing_ok=True)
        self._address.symlink_to(cluster.socket_dir)

    def processes(self):
        """The server and all its children: one that was spared could still write out the log."""
        server = int((self._folder / "data" / "postmaster.pid").read_text().splitlines()[0])
        children = postgres.query(self.url, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
        return [server, *(pid for (pid,) in children)]


def kill(processes):
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, how)


def assert_files_match(files, notes):
    """Each note has one file, in the folder for its state, that ends in its body. There is no other."""
    notes = [note for note in notes if note["state"] != "erased"]
    found = {path.rpartition("/")[2]: path for path in files if not path.startswith(".")}
    assert len(found) == sum(not path.startswith(".") for path in files), "a note has two files"
    assert found.keys() == {f"{note['id']}.md" for note in notes}
    for note in notes:
        path = found[f"{note['id']}.md"]
        assert files[path].endswith(note["body"].encode())
        assert path.startswith("_personal/") == note["partition_id"].startswith("personal_"), path
        assert ("_staging/" in path) == (note["state"] in ("staged", "held")), path
        assert ("_archive/" in path) == (note["state"] in ("dropped", "archived")), path
