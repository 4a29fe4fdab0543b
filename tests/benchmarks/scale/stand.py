"""One replica as in production, with all that stands around it: Postgres, a provider, webhooks, a scraper."""

import resource
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from gateway.local.postgres import run_postgres
from gateway.serving import open_files
from tests.benchmarks.corpus import PLACES
from tests.support import postgres
from tests.support.clients import http_client
from tests.support.gateways import Gateway, Installation, free_port
from tests.support.issuer import Issuer

USUAL_OPEN_FILES = 1024


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Stand(ExitStack):
    def __init__(self, folder, tenants):
        super().__init__()
        self._folder, self._metrics_port = folder, free_port()
        self.tenant_ids = [f"tenant-{number}" for number in range(tenants)]

    def start(self):
        self._hooks = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Webhook))
        threading.Thread(target=self._hooks.serve_forever, daemon=True).start()
        self.callback(self._hooks.shutdown)
        postgres.prefer_conda_forge()
        url = self.enter_context(run_postgres(self._folder / "postgres", durable=True)).url()
        self.postgres_pid = int((self._folder / "postgres/data/postmaster.pid").read_text().split()[0])
        postgres.create_roles(url)
        self.issuer = self.enter_context(Issuer())
        self.installation = self.enter_context(Installation(url, self._folder, self.issuer.url))
        config = self._folder / "keepgate.yaml"
        tenants = [self._tenant(name) for name in self.tenant_ids]
        config.write_text(yaml.safe_dump({"tenants": tenants}, default_flow_style=None))
        settings = {"KEEPGATE_METRICS_PORT": self._metrics_port, "KEEPGATE_WEBHOOK_HOSTS": "127.0.0.1"}
        # The gateway inherits this, and must raise it itself.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, USUAL_OPEN_FILES), hard))
        self.gateway = self.enter_context(Gateway(self.installation, KEEPGATE_CONFIG=config, **settings))
        open_files.raise_limit()
        self._scraper = self.enter_context(http_client(headers={"accept-encoding": "gzip"}))

    def scrape(self):
        return self._scraper.get(f"http://127.0.0.1:{self._metrics_port}/metrics").raise_for_status().text

    def rename(self, number):
        """A change to one tenant, which the replica must learn of."""
        first = self.tenant_ids[0]
        self.installation.apply(self._tenant(first) | {"name": f"{first} ({number})"})

    def _tenant(self, name):
        names, hook = [partition for partition, _ in PLACES], f"http://127.0.0.1:{self._hooks.server_port}/"
        return {
            "id": name,
            "members": [{"claims": {"org": name}}],
            "partitions": {partition: {"stores": [store], "approval": "chat"} for partition, store in PLACES},
            "teams": {
                "backend": {"groups": ["backend"], "write": names, "keep": [*names], "webhook": hook},
                "support": {"groups": ["support"], "read": names[-1:]},
            },
            "admins": {"groups": ["platform"]},
            "auditors": {"groups": ["compliance"]},
            "limits": {"chat_keeps_per_day": 100_000},
        }
