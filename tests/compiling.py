"""Builds Cython modules against the installed package, as its users would, or against the core."""

import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path

import kernsens as ks

FOLDER = Path(__file__).parent / "capi"
CORE = Path(__file__).parents[1] / "src"


def compile_c(*arguments):
    includes = f"-I{sysconfig.get_path('include')}", f"-I{CORE}"
    subprocess.run(["cc", "-O1", *includes, *arguments], check=True)


def translate(source, folder):
    packages = Path(ks.__file__).parents[1]  # on sys.path already, unless the install is editable
    translated = folder / source.with_suffix(".c").name
    options = "-I", packages, "-I", CORE, "-X", "cdivision=True", "--module-name", source.stem
    subprocess.run([sys.executable, "-m", "cython", *options, source, "-o", translated], check=True)
    return translated


def extension(source, folder, *flags):
    library = folder / f"{source.stem}.so"
    loose = ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    compile_c("-shared", "-fPIC", *loose, *flags, translate(source, folder), "-o", library)
    spec = importlib.util.spec_from_file_location(source.stem, library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def consumer(folder):
    return extension(FOLDER / "consumer.pyx", folder)
