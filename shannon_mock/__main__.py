from shannon_mock.cli import main

main(prog_name="shannon-mock")
