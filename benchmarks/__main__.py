import os

import click

from benchmarks.chain import benchmark_chain
from benchmarks.chaos import benchmark_chaos
from benchmarks.chaos_libraries import benchmark_libraries
from benchmarks.features import benchmark_features
from benchmarks.peers import benchmark_peers
from benchmarks.pytest_suite import benchmark_pytest
from benchmarks.servers import CLIENT_CORE
from benchmarks.soak import run_soak_test
from benchmarks.streams import benchmark_streams

_LOAD_COMMANDS = [
    benchmark_peers,
    benchmark_features,
    benchmark_streams,
    benchmark_chain,
    benchmark_pytest,
    run_soak_test,
]


@click.group(commands=[*_LOAD_COMMANDS, benchmark_chaos, benchmark_libraries])
@click.pass_context
def main(context):
    if context.invoked_subcommand in [command.name for command in _LOAD_COMMANDS]:
        os.sched_setaffinity(0, {CLIENT_CORE})


main(prog_name="scripts/bench")
