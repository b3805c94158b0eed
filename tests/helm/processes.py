"""Runs programs, and waits for them."""

import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

WAIT_MAX_SECONDS = 120


class CommandError(Exception):
    pass


def run(*words, **options):
    """Returns standard output, or raises with all that the program said."""
    done = subprocess.run(words, capture_output=True, text=True, timeout=WAIT_MAX_SECONDS, **options)
    if done.returncode != 0:
        raise CommandError(f"{words[0]} exited with {done.returncode}: {done.stderr}{done.stdout}")
    return done.stdout


@contextmanager
def running(*words, log, **options):
    with open(log, "w") as file:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        # pytest shows it if the test has failed.
        print(f"{log}:\n{log.read_text()[-3000:]}")


def until(what, attempt, *processes):
    """Returns the first true result, unless one of the processes ends before it."""
    deadline = time.monotonic() + WAIT_MAX_SECONDS
    while not (result := attempt()):
        for process in processes:
            assert process.poll() is None, f"{process.args[0]} ended before {what}"
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(url, headers=None):
    """The status and the body, or None and the cause. Like a kubelet, it checks no certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, headers=headers or {})
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return None, str(error)
