name: Newest libraries
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  lax:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: ./.github/actions/private-network
      - run: make setup WEIGHTS=required
      - run: .venv/bin/uv pip install --python .venv/bin/python --upgrade -e ".[all]"
      # Printed output may differ on other versions. The lessons' assertions must still hold.
      - run: make test NBVAL=--nbval-lax
