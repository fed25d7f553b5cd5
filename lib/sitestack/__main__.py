from sitestack.cli import main

main()
