from kernsens._base.types import Floats, Indices

LAYOUTS: dict[str, int]

def sweep(
    ascending: Floats,
    order: Indices,
    diagonal: Floats,
    rate: float,
    table: Floats | None,
    factor: tuple[int, Floats, Floats, Floats],
) -> Floats: ...
def make_factor(
    layout: int, values: Floats, order: Indices, diagonal: Floats, dense_rows: Floats | None
) -> tuple[int, Floats, Floats, Floats]: ...
