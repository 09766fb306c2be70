"""Describes a bundle for people."""

from collections.abc import Iterator

from barnsight.bundle.bundle import Bundle


def describe(bundle: Bundle) -> Iterator[str]:
    from barnsight.vision.ert.loading import load_partitions  # it loads Numba

    manifest = bundle.manifest
    megabytes = sum((bundle.folder / file).stat().st_size for file in manifest.checksums) / 1e6
    yield f"{manifest.id} at {bundle.folder}"
    yield f"format {manifest.format}, {megabytes:.1f} MB, every checksum right"
    labelled = [name for name in manifest.landmarks if name not in manifest.inferred]
    yield f"labelled landmarks: {', '.join(labelled)}"
    if manifest.model_labelled:
        yield f"of those, model-labelled only: {', '.join(manifest.model_labelled)}"
    yield f"inferred landmarks: {', '.join(manifest.inferred) or 'none'}"
    for name, net in manifest.nets.items():
        precisions = "/".join(net.files) + (", int8 for CPUs" if net.cpu_int8 else "")
        yield f"{name} net: {net.backbone}, in {precisions}, minimum score {net.min_score}"
    if paper := manifest.paper:
        yield f"angle net: {paper.backbone}; the partitions start from their mean shapes"
    starts = (0, *manifest.yaw_limits)
    for start, cascade in zip(starts, load_partitions(bundle), strict=True):
        forests, trees, inner = cascade.thresholds.shape
        yield (
            f"partition from {start:g} degrees of yaw: "
            f"{forests} forests of {trees} trees, depth {inner.bit_length()}"
        )
    yield "accuracy:" if manifest.accuracy else "accuracy: not measured"
    for group, figures in manifest.accuracy.items():
        yield f"  {group:24} " + " ".join(f"{name}={value:g}" for name, value in figures.items())
