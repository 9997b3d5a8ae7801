from pconf_cli.cli.app import main

main()
