name: Run the lessons
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read

jobs:
  nbval:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt -e .
      - run: python -m course_utils.pretrained --strict
      - run: pytest --nbval -n 2 --dist loadscope
