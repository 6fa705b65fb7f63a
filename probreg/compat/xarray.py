"""A dataset as the bytes of a netCDF file, which older releases of xarray cannot give."""

import io
from typing import Any


def as_netcdf(dataset: Any) -> bytes:
    """In memory, since HDF5 ends the process if the disk fills while it writes."""
    from xarray.backends import H5NetCDFStore

    buffer = io.BytesIO()
    store = H5NetCDFStore.open(buffer, mode="w")
    dataset.dump_to_store(store)
    store.close()
    return buffer.getvalue()
