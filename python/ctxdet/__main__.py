from ctxdet.cli import main

raise SystemExit(main())
