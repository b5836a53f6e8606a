"""The C-level API has no Python names: cimport it. capi.pxd has the signatures."""

__pyx_capi__: dict[str, object]
