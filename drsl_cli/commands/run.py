"""`drsl run`: one job, or a sweep."""

import argparse
import copy
import re
from collections.abc import Sequence
from pathlib import Path

import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from drsl_cli.commands.composing.config import (
    compose,
    hydra_session,
    job_values,
    refuse_foreign_settings,
    uses_plugin,
)
from drsl_cli.commands.composing.overrides import combinations, key_of, one_combination, protect, quote
from drsl_cli.errors import UserError
from drsl_cli.jobs.imports import lasting_imports

EXAMPLES = """\
examples:
  drsl run                                           MixMG on wdbc, with no download
  drsl run model=nngbn dataset=parkinson recipe=minimax guard=0.05
  drsl run model=skeleton dataset=asia noise=huber noise_level=0.2
  drsl run dataset=file dataset.path=table.csv hydra.run.dir=outputs/mine
  drsl run -m dataset=energy,parkinson delta=0.1,0.5 hydra/launcher=joblib
  drsl run -m hydra/sweeper=optuna 'delta=interval(0,1)' hydra.sweeper.n_trials=5
  drsl run -m experiment=table2
  drsl run dataset=energy split=time tests=all tests.delta=0.5 tests.noise=0.2
  drsl run model=skeleton --cfg job                  every setting of a model

with code of your own, whose folder is on PYTHONPATH:
  drsl run model=custom model._target_=my.Flow +model.width=64
  drsl run +tests.extra.blur._target_=my.Blur
  drsl run model=skeleton +learners.Mine._target_=my.Learner 'methods=[Mine,Mine+HC]'
  drsl run +hydra.callbacks.log._target_=my.Log

common settings:
  model=mixmg|nngbn|blend|skeleton|custom    dataset=NAME (see 'drsl data list')    recipe=paper|minimax
  split=random|time|group [split.column=COL]    split=file split.path=FILE    tests=paper|all
  seed=7    device=auto|cpu|cuda    data_dir=DIR    threads=N
  hydra.run.dir=DIR, or hydra.sweep.dir=DIR for a sweep: the output folder. Name it again to resume.
  force=true computes again, whatever the folder holds.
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
        overrides = _protected(arguments, sweep=arguments.multirun)
        chosen = one_combination(overrides, _parser())
        first = compose(chosen)
        is_sweep = arguments.multirun or first.hydra.mode == RunMode.MULTIRUN
        if is_search := is_sweep and uses_plugin(first, "sweeper"):
            first = compose([*one_combination(_preset(first, chosen), _parser()), *chosen])
            configs = [first]
        else:
            typed = combinations(overrides, _parser())
            if len(typed) > 1 and not is_sweep:
                raise UserError(
                    "A setting has several values", "Add -m to sweep over them, or write a list as [a,b]"
                )
            configs = _sweep_configs(typed, chosen, first) if is_sweep else [first]
        # A sweep over several models may give a recipe to those that have one.
        if len({config.hydra.runtime.choices.model for config in configs}) == 1:
            refuse_foreign_settings(first, chosen)
        if arguments.cfg:
            print_configs(configs, arguments.cfg)
            return 0

        with lasting_imports():  # Late, so that a mistyped key does not wait for torch.
            from drsl_cli.commands.launching import execute

        if not is_sweep:
            return execute.run_single(first)
        # The sweep's own config names the values as they were typed, as Hydra's does.
        whole = copy.deepcopy(configs[0])
        whole.hydra.overrides.task = [line for line in overrides if not re.match(r"hydra[./]", key_of(line))]
        if is_search:
            return execute.run_search(whole, fixed={key_of(line) for line in chosen if line in overrides})
        return execute.run_sweep(whole, configs)


def typed_overrides(arguments: argparse.Namespace, *, sweep: bool) -> list[tuple[str, ...]]:
    """The user's overrides in Hydra's grammar, once for each combination of their values."""
    return combinations(_protected(arguments, sweep=sweep), _parser())


def print_configs(configs: Sequence[DictConfig], part: str) -> None:
    documents = []
    for config in configs:
        job = {} if part == "hydra" else job_values(config)
        own = {} if part == "job" else {"hydra": OmegaConf.to_container(config.hydra, enum_to_str=True)}
        documents.append(own | job)
    print(yaml.safe_dump_all(documents, allow_unicode=True, sort_keys=False), end="")


def _protected(arguments: argparse.Namespace, *, sweep: bool) -> list[str]:
    overrides = [protect(override, sweep=sweep) for override in arguments.overrides]
    if arguments.config_dir:
        if not arguments.config_dir.is_dir():
            raise UserError(f"There is no folder {arguments.config_dir}", "Check the path after --config-dir")
        overrides.append(f"hydra.searchpath=[{quote(f'file://{arguments.config_dir.resolve()}')}]")
    return overrides


def _sweep_configs(
    typed: Sequence[tuple[str, ...]], chosen: tuple[str, ...], first: DictConfig
) -> list[DictConfig]:
    configs = []
    for overrides in typed:
        config = first if overrides == chosen else compose(overrides)
        for extra in combinations(_preset(config, overrides), _parser()):
            configs.append(compose((*extra, *overrides)) if extra else config)
    return configs


def _preset(config: DictConfig, overrides: Sequence[str]) -> list[str]:
    """An experiment sweeps over those of its `params` that the user has not set."""
    params, given = config.hydra.sweeper.get("params") or {}, set(map(key_of, overrides))
    return [
        protect(f"{key}={values}", sweep=True) for key, values in params.items() if key_of(key) not in given
    ]


def _parser() -> OverridesParser:
    return OverridesParser.create(GlobalHydra.instance().config_loader())
