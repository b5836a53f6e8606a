from kernsens._base.types import Floats

def mean(
    x: Floats,
    centre: Floats,
    metric: Floats,
    landmarks: Floats,
    coefficients: Floats,
    level: Floats,
) -> Floats: ...
