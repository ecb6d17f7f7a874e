"""The workbench served to a browser from a thread of the test process."""

import threading

import uvicorn

from tests.app.web.sites import InProcessSite
from tests.support.servers import wait_until


class ThreadedSite(InProcessSite):
    """A server with no worker: the test decides when jobs run, and can patch its modules."""

    def __enter__(self):
        config = uvicorn.Config(self.client.app, port=0, ws="none", log_config=None)
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, daemon=True)
        self.thread.start()
        wait_until(lambda: self.server.started, description="the server")
        self.address = self.server.servers[0].sockets[0].getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        return self

    def __exit__(self, *_):
        self.server.should_exit = True
        self.thread.join()
