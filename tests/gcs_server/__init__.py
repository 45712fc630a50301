"""A Cloud Storage server on 127.0.0.1 that enforces locks and holds, which no emulator does.

    with GcsServer() as server:
        store = GcsStore(server.bucket, endpoint=server.url)
        # for a child process: RETENTION_STORAGE=gs://BUCKET and STORAGE_EMULATOR_HOST=server.url

Behind the product's back, with no rule enforced:

    item = server.seed("a.pdf", b"%PDF", retain_until=yesterday)    # any field of Object
    item.generation, item.metageneration, item.crc32c, item.md5     # checksums in hex
    server.get("a.pdf")                                             # the live Object, or None
    server.update("a.pdf", temporary_hold=True)                     # moves the metageneration
    server.names(), server.remove("a.pdf"), server.remove_bucket()
    server.config.versioning = True        # see Config: bucket settings, paging, latency, clock
    GcsServer(latency=0.04, call_latency=0.01)                      # the same, from the start

What happened:

    server.deletes      # [Deleted(name, time)]: each successful delete, timed by time.time()
    server.requests     # [Request(operation, name, query, batched)]: a batch, then each call of it

Faults hit the next `count` calls (None: all) of an operation, for one `name` or any. Operations:
get, download, upload, patch, delete, list, bucket, permissions, batch; "*" is any but batch.

    server.fail("delete", 503, name="a.pdf", count=2)     # its own part, if it is in a batch
    server.fail("delete", 403, "forbidden", outer=True)   # the whole batch that carries it
    server.drop("delete")                                 # hang up; none of the batch is done
    server.lose_reply("delete")                           # do all of it, then hang up
    server.omit_reply("delete")                           # do it, but leave its part out
    server.clear_faults()

    pause = server.pause("delete", name="a.pdf")          # after=True: once it has taken effect
    pause.wait()            # until the call arrives; the rest of its batch waits behind it
    sweeper.kill()
    pause.release()         # returns when the call has taken effect

In a process of its own, for benchmarks (`python -m tests.gcs_server` prints its URL):

    with GcsProcess(latency=0.04, call_latency=0.01) as server:
        generations = server.seed_many(names, retain_until=yesterday)   # each holds CONTENT
        server.configure(latency=0.3)
        server.deletes
"""

from tests.gcs_server.bucket import CONTENT, Config, Deleted, Object
from tests.gcs_server.process import GcsProcess
from tests.gcs_server.server import GcsServer

__all__ = ["CONTENT", "Config", "Deleted", "GcsProcess", "GcsServer", "Object"]
