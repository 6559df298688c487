"""A stack's channels one at a time, as the layers of a composite hold them."""

from collections.abc import Sequence

from napari_qtrpca.stack import Sliceable, Stack
from napari_qtrpca.stack.stack import BY_BAND


def channel_data(stack: Stack, channel: int) -> Sliceable:
    """One channel, lazily and without the axis C."""
    return stack.data[tuple(channel if axis == "C" else slice(None) for axis in stack.axes)]


def is_channel_shaped(stack: Stack, shape: Sequence[int]) -> bool:
    """Whether `shape` is the stack's less its axis C."""
    others = [size for axis, size in zip(stack.axes, stack.shape, strict=True) if axis != "C"]
    return "C" in stack.axes and others == list(shape)


def channels_held(stack: Stack, arrays: Sequence[object]) -> list[int] | None:
    """Which of the stack's channels each array is, or `None` if any is something else."""
    # Equal slices of one dask array have equal names, whoever cut them.
    names = [getattr(channel_data(stack, channel), "name", None) for channel in range(stack.sizes["C"])]
    held = [getattr(array, "name", "") for array in arrays]
    return [names.index(name) for name in held] if set(held) <= set(names) else None


def with_channels(stack: Stack, channels: Sequence[int] | None, source: Sliceable, axes: str) -> Stack:
    """The stack's metadata on `source`, which holds some of its channels, or with `None` unknown ones."""
    if channels is None:
        return stack.but(source=source, axes=axes).without_bands()
    known = {field: values for field in BY_BAND if (values := getattr(stack, field))}
    by_band = {field: tuple(values[channel] for channel in channels) for field, values in known.items()}
    bad_bands = tuple(place for place, channel in enumerate(channels) if channel in stack.bad_bands)
    return stack.but(source=source, axes=axes, bad_bands=bad_bands, **by_band)
