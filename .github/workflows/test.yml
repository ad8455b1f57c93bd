name: Test
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read

jobs:
  linux:
    name: Python ${{ matrix.python }}, ${{ matrix.private-network && 'with' || 'without' }} a private network
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", private-network: true }
          - { python: "3.12", private-network: false }
          - { python: "3.13", private-network: true }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.private-network
        uses: ./.github/actions/private-network
      - run: bash .ci/run ${{ matrix.python }}

  readers:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        targets: [test-rerun, test-xla, test-browser test-install test-colab]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: ./.github/actions/private-network
      - run: make ${{ matrix.targets }} WEIGHTS=required

  without-make:
    name: ${{ matrix.system }}, with pip alone
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt -e .
      - run: python -m course_utils.pretrained --strict
      - run: course copy my-course
      - run: course book
      - run: >-
          pytest -n 2 --dist loadscope --doctest-modules course_utils tests notebooks
          --nbval --nbval-current-env --nbval-sanitize-with notebooks/nbval.cfg

  book:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: [linux, readers]
    uses: ./.github/workflows/book.yml
    permissions:
      contents: write
      pages: write
      id-token: write
