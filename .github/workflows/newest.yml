name: Newest libraries
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read
env:
  # For lesson 20. Hosted runners allow no network namespace, and take no incoming connections.
  COURSE_OPEN_PORTS: "1"

jobs:
  lax:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make setup
      - run: .venv/bin/uv pip install --python .venv/bin/python --upgrade -e ".[all]"
      # Printed output may differ on other versions. The lessons' assertions must still hold.
      - run: make test NBVAL=--nbval-lax
