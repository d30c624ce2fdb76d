"""`drsl run`: one job, or a sweep."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from drsl_cli.commands.composing.config import compose, hydra_session, job_values, refuse_foreign_settings
from drsl_cli.commands.composing.overrides import combinations, key_of, protect, quote
from drsl_cli.errors import UserError
from drsl_cli.jobs.imports import lasting_imports

EXAMPLES = """\
examples:
  drsl run                                           MixMG on wdbc, with no download
  drsl run model=nngbn dataset=parkinson recipe=minimax guard=0.05
  drsl run model=skeleton dataset=asia noise=huber noise_level=0.2
  drsl run dataset=file dataset.path=table.csv hydra.run.dir=outputs/mine
  drsl run -m dataset=energy,parkinson delta=0.1,0.5 hydra/launcher=joblib
  drsl run -m experiment=table2
  drsl run model=skeleton --cfg job                  every setting of a model

common settings:
  model=mixmg|nngbn|blend|skeleton    dataset=NAME (see 'drsl data list')    recipe=paper|minimax
  seed=7    device=auto|cpu|cuda    data_dir=DIR    threads=N
  hydra.run.dir=DIR, or hydra.sweep.dir=DIR for a sweep: the output folder. Name it again to resume.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, EXAMPLES)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")


def add_config_arguments(parser: argparse.ArgumentParser, examples: str) -> None:
    parser.epilog = examples
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE", help="settings to change")
    parser.add_argument("-c", "--cfg", choices=("job", "hydra", "all"), help="print the config and exit")
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra's; --cfg resolves.
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs")


def run(arguments: argparse.Namespace) -> int:
    with hydra_session():
        typed = typed_overrides(arguments, sweep=arguments.multirun)
        first = compose(typed[0])
        is_sweep = arguments.multirun or first.hydra.mode == RunMode.MULTIRUN
        if len(typed) > 1 and not is_sweep:
            raise UserError(
                "A setting has several values", "Add -m to sweep over them, or write a list as [a,b]"
            )
        configs = _sweep_configs(typed, first) if is_sweep else {typed[0]: first}
        # A sweep over several models may give a recipe to those that have one.
        if len({config.hydra.runtime.choices.model for config in configs.values()}) == 1:
            refuse_foreign_settings(first, typed[0])
        if arguments.cfg:
            print_configs(list(configs.values()), arguments.cfg)
            return 0

        with lasting_imports():  # Late, so that a mistyped key does not wait for torch.
            from drsl_cli.commands.launching import execute

        return execute.run_sweep(configs) if is_sweep else execute.run_single(first)


def typed_overrides(arguments: argparse.Namespace, *, sweep: bool) -> list[tuple[str, ...]]:
    """The user's overrides in Hydra's grammar, once for each combination of their values."""
    overrides = [protect(override, sweep=sweep) for override in arguments.overrides]
    if arguments.config_dir:
        if not arguments.config_dir.is_dir():
            raise UserError(f"There is no folder {arguments.config_dir}", "Check the path after --config-dir")
        overrides.append(f"hydra.searchpath=[{quote(f'file://{arguments.config_dir.resolve()}')}]")
    return _combinations(overrides)


def print_configs(configs: Sequence[DictConfig], part: str) -> None:
    documents = []
    for config in configs:
        job = {} if part == "hydra" else job_values(config)
        own = {} if part == "job" else {"hydra": OmegaConf.to_container(config.hydra, enum_to_str=True)}
        documents.append(own | job)
    print(yaml.safe_dump_all(documents, allow_unicode=True, sort_keys=False), end="")


def _sweep_configs(typed: Sequence[tuple[str, ...]], first: DictConfig) -> dict[tuple[str, ...], DictConfig]:
    """Each job's config. An experiment sweeps over those of its `params` that the user has not set."""
    configs = {}
    for overrides in typed:
        config = first if overrides is typed[0] else compose(overrides)
        if not config.hydra.sweeper._target_.endswith(".BasicSweeper"):
            raise UserError("drsl sweeps only over lists of values", "Remove the choice of hydra/sweeper")
        params = config.hydra.sweeper.params or {}
        given = set(map(key_of, overrides))
        preset = [f"{key}={values}" for key, values in params.items() if key_of(key) not in given]
        for extra in _combinations([protect(line, sweep=True) for line in preset]):
            configs[(*extra, *overrides)] = compose((*extra, *overrides)) if extra else config
    return configs


def _combinations(overrides: Sequence[str]) -> list[tuple[str, ...]]:
    return combinations(overrides, OverridesParser.create(GlobalHydra.instance().config_loader()))
