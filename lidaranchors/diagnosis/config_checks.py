"""Faults of a config that show without any data, and how to write a change to a config."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..config.dump import block_yaml
from ..config.export import changed_keys
from ..config.foreign import Foreign
from ..config.load import ConfigSource, load_config, read_foreign
from ..config.network_faults import network_faults
from ..config.schema import Config
from .finding import Finding


def check_config(config: ConfigSource) -> list[Finding]:
    """Say what would stop a framework's config from training, or misplace a config's anchors.

    Parameters
    ----------
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.

    Returns
    -------
    list of Finding
        Of the kinds "network" and "anchor_range".

    Examples
    --------
    >>> narrow = load_config("kitti").replace(anchor_range={"x": [0, 30], "y": [-39.68, 39.68]})
    >>> [finding.kind for finding in check_config(narrow)]
    ['anchor_range']
    """
    return config_findings(load_config(config), read_foreign(config))


def config_findings(config: Config, foreign: Foreign | None) -> list[Finding]:
    faults = network_faults(foreign) if foreign else []
    findings = [Finding("network", None, 0, fault, "") for fault in faults]
    findings += _anchor_range(config)
    if foreign is None or not findings:
        return [with_paste(finding, config, None) for finding in findings]
    try:
        lines = _as_lines(changed_keys(None, foreign))
    except ValueError:
        lines = ""
    whole = f"`lidaranchors config CONFIG --to {foreign.framework}` prints it whole"
    fix = f"Set these in the config; {whole}:\n{lines}" if lines else "Set those values."
    fixes = [fix, *["The same change mends this."] * len(findings)]
    return [finding._replace(fix=own) for finding, own in zip(findings, fixes, strict=False)]


def _anchor_range(config: Config) -> Iterator[Finding]:
    if (area := config.anchor_range) is None:
        return
    covered, is_off = 1.0, False
    for (low, high), (first, last) in ((config.range.x, area.x), (config.range.y, area.y)):
        covered *= max(min(high, last) - max(low, first), 0) / (high - low)
        is_off |= max(abs(first - low), abs(last - high)) > 0.03 * (high - low)
    if is_off:
        spans = "x {:g} to {:g} and y {:g} to {:g}"
        problem = (
            f"The anchors cover {covered:.0%} of the range: they span "
            f"{spans.format(*area.x, *area.y)}, and the points "
            f"{spans.format(*config.range.x, *config.range.y)}. They miss their cells."
        )
        yield Finding("anchor_range", None, 0, problem, "", changes={"anchor_range": None})


def with_paste(finding: Finding, config: Config, foreign: Foreign | None) -> Finding:
    """End a finding's fix with its `changes` in the config's own words, if they would load."""
    if finding.changes is None:
        return finding
    try:
        changed = config.replace(**finding.changes)
        lines = _as_lines(changed_keys(changed, foreign) if foreign else finding.changes)
    except ValueError as error:
        reason = str(error).removeprefix("config: ")
        return finding._replace(fix=f"{finding.fix} That alone is refused: {reason}", changes=None)
    if not lines:
        return finding
    return finding._replace(fix=f"{finding.fix} In the config:\n{lines}".lstrip())


def _as_lines(keys: dict[str, Any]) -> str:
    return block_yaml(keys).rstrip() if keys else ""
