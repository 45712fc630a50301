import io
from datetime import UTC, datetime, timedelta

from retention.storage.protocol import Change, Deletion, StoredObject, Upload

NOW = datetime(2030, 4, 1, tzinfo=UTC)
DAY = timedelta(days=1)


class Clock:
    now = NOW

    def __call__(self):
        return self.now


def upload(name, content=b"receipt", **fields):
    return Upload(name, lambda: io.BytesIO(content), **fields)


def put(store, name="a.pdf", content=b"receipt", **fields):
    [stored] = store.put([upload(name, content, **fields)])
    assert isinstance(stored, StoredObject), stored
    return stored


def change(store, stored, **fields):
    [result] = store.change([Change(stored.name, stored.generation, **fields)])
    return result


def deletion(stored):
    return Deletion(stored.name, stored.generation, stored.metageneration)


def delete(store, stored):
    [result] = store.delete([deletion(stored)])
    return result


def names(store, **bounds):
    return [stored.name for stored in store.objects(**bounds)]


def kinds(results):
    return [type(result) for result in results]
