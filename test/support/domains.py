"""DDS domains that no other test or benchmark on this machine is using."""

import contextlib
import random
import socket

DOMAIN_IDS = range(1, 102)


@contextlib.contextmanager
def reserve_domain_id():
    """Yield an unused domain ID, locked by an abstract socket that is freed if the process dies."""
    with socket.socket(socket.AF_UNIX) as lock_socket:
        for domain_id in random.SystemRandom().sample(DOMAIN_IDS, len(DOMAIN_IDS)):
            try:
                lock_socket.bind(f"\0rovuno-domain-{domain_id}")
            except OSError:
                continue
            yield domain_id
            return
    raise RuntimeError("every DDS domain is in use")
