"""The C-level API has no Python names: cimport it. capi.pxd has the signatures."""
