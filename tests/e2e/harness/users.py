"""Entries for htpasswd files, and the header that goes with them."""

import base64
import hashlib
import subprocess

from .settings import WINDOWS

AUTH = 'auth_basic "Staff"; auth_basic_user_file users;'

# The password of both is "secret". The slow one takes a tenth of a second or so.
QUICK_HASH = "$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"
SLOW_HASH = "$2y$11$abcdefghijklmnopqrstuuViuGI07N4McP9Kl.tD6XMEzyuvcY8LG"
if WINDOWS:
    # The build for Windows has no crypt(), but it has Apache's own hash.
    QUICK_HASH = "$apr1$abcdefgh$h9FWgUz3n9YxylKLlR5SQ/"


def sha_hash(password):
    return "{SHA}" + base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()


def basic(user, password="secret"):
    return {"authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def htpasswd(*arguments):
    """Runs Apache's tool, with the password among the arguments. Gives what it prints."""
    command = ["htpasswd", "-b", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
