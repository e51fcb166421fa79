from dcrawl.cli.main import main

raise SystemExit(main())
