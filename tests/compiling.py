"""Builds a Cython module against the installed package, as its users would."""

import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path

import kernsens as ks

FOLDER = Path(__file__).parent / "capi"


def compile_c(*arguments):
    subprocess.run(["cc", "-O1", f"-I{sysconfig.get_path('include')}", *arguments], check=True)


def consumer(folder):
    source, library = folder / "consumer.c", folder / "consumer.so"
    packages = Path(ks.__file__).parents[1]  # on sys.path already, unless the install is editable
    subprocess.run(
        [sys.executable, "-m", "cython", "-I", packages, FOLDER / "consumer.pyx", "-o", source],
        check=True,
    )
    loose = ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    compile_c("-shared", "-fPIC", *loose, source, "-o", library)
    spec = importlib.util.spec_from_file_location("consumer", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
