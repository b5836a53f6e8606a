import subprocess
from pathlib import Path

import numpy as np
import pytest

import kernsens as ks
from compiling import compile_c, translate
from kernsens import _core
from plain import assert_close

pytestmark = pytest.mark.process

ARCHIVE = Path(_core.__file__).with_name("libcore.a")


@pytest.mark.skipif(not ARCHIVE.exists(), reason="needs the build folder of an editable install")
def test_the_whole_core_links_into_a_plain_program(tmp_path):
    source = translate(Path(__file__).with_name("standalone.pyx"), tmp_path)
    whole = ["-Wl,--whole-archive", ARCHIVE, "-Wl,--no-whole-archive"]
    absent = [f"-Dks_offer_all_{isa}=ks_offer_all_baseline" for isa in ("avx2", "avx512")]
    options = ["-DPyMODINIT_FUNC=static PyObject*", *absent * (_core.AVAILABLE == ["baseline"])]
    compile_c(*options, source, *whole, "-lm", "-o", tmp_path / "program")
    printed = subprocess.check_output(tmp_path / "program", text=True)
    a, kernel = np.arange(50), ks.Gaussian(0.5)
    expected = ks.hsic(np.sin([a, a * a]).T, np.sin(3 * a), kernel=kernel, output_kernel=kernel)
    assert_close(np.array(printed.split(), float), [*expected.hsic, *expected.r2])
