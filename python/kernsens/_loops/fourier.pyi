from kernsens._base.types import Floats

LOOPS: object
PARTS: dict[str, int]

def evaluate(
    part: int,
    weights: Floats,
    bias: Floats,
    scale: float,
    x: Floats,
    gradients: Floats | None,
    out: Floats,
) -> None: ...
def normal_product(p: Floats, vectors: Floats) -> Floats: ...
