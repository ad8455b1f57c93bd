name: Test
on: [push, pull_request]
permissions:
  contents: read
env:
  # For lesson 20. Hosted runners allow no network namespace, and take no incoming connections.
  COURSE_OPEN_PORTS: "1"

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  readers:
    name: Browser, wheel and Colab look-alike
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make test-browser test-install test-colab
