from kernsens._base.types import Floats, Indices

def concordant_sum(
    x: Floats,
    rank: Indices,
    sorted_y: Floats,
    k_rate: float,
    k_table: Floats,
    l_rate: float,
    l_table: Floats,
) -> float: ...
